//===- CCVOps.h - The ccv operations ----------------------------*- C++ -*-===//

#ifndef CCV_DIALECT_IR_CCVOPS_H
#define CCV_DIALECT_IR_CCVOPS_H

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/Support/Error.h"

namespace ccv {

/// ODS returns a range for an optional operand, but version 0.1 promised these
/// accessors. So ODS's are renamed below. The operand must be present.
template <typename OpT>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): mlir::Op derives.
class MutableIndexOperands
    : public mlir::OpTrait::TraitBase<OpT, MutableIndexOperands> {
public:
  mlir::OpOperand &getOffsetsMutable() { return getUse(Operand::Offsets); }
  mlir::OpOperand &getSlotsMutable() { return getUse(Operand::Slots); }

private:
  mlir::OpOperand &getUse(Operand operand) {
    return *llvm::cast<StatefulOp>(this->getOperation()).getUse(operand);
  }
};

/// Appends zeros to an array of fewer than `count` i32, and leaves all else.
mlir::Attribute padSegmentSizes(mlir::Attribute value, size_t count);

/// ODS ignores an attribute with fewer segment sizes than the op has, which is
/// what an earlier version wrote. So its function is renamed below, and every
/// op that has properties needs this trait.
template <typename OpT>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): mlir::Op derives.
class GrowingSegments : public mlir::OpTrait::TraitBase<OpT, GrowingSegments> {
public:
  template <typename Properties>
  static void setInherentAttr(Properties &properties, llvm::StringRef name,
                              mlir::Attribute value) {
    if constexpr (OpT::template hasTrait<
                      mlir::OpTrait::AttrSizedOperandSegments>())
      value = padSegmentSizes(value, properties.operandSegmentSizes.size());
    OpT::setExactInherentAttr(properties, name, value);
  }
};

} // namespace ccv

#define GET_OP_CLASSES
#define getOffsetsMutable getOffsetsMutableRange
#define getSlotsMutable getSlotsMutableRange
#define setInherentAttr setExactInherentAttr
#include "ccv/Dialect/IR/CCVOps.h.inc"
#undef setInherentAttr
#undef getOffsetsMutable
#undef getSlotsMutable

namespace ccv {

ElementType classify(mlir::Type elementType);

/// Checks the C constraints on the types that an op's operands have, or would
/// have.
llvm::Error checkTypes(OpKind kind, const Attributes &attributes,
                       const PerOperand<mlir::ShapedType> &types);

/// Copies the bodies of `fusion`. Gates and a residual among `arrays` are built
/// as regions, in its place.
StatefulOp createOp(mlir::ImplicitLocOpBuilder &b, OpKind kind,
                    const PerOperand<mlir::Value> &arrays,
                    const Attributes &attributes, Fusion fusion = {});

/// Returns what messages call an operand, such as "consumer input 1".
std::string describeUse(StatefulOp op, mlir::OpOperand &use);

/// Returns the operands of `op` that are not fused.
PerOperand<mlir::Value> getArrays(StatefulOp op);

/// Creates an op of the kind and with the discardable attributes of `op`.
StatefulOp createLike(mlir::OpBuilder &b, StatefulOp op,
                      const PerOperand<mlir::Value> &arrays,
                      const Fusion &fusion);

/// Replaces `op` with such a copy, at the insertion point. A result whose
/// destination is gone must have no uses.
void replaceWithOperands(mlir::RewriterBase &rewriter, StatefulOp op,
                         const PerOperand<mlir::Value> &arrays);

} // namespace ccv

#endif // CCV_DIALECT_IR_CCVOPS_H
