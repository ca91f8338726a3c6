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

#define GET_OP_CLASSES
#include "ccv/Dialect/IR/CCVOps.h.inc"

namespace ccv {

ElementType classify(mlir::Type elementType);

/// Checks the C constraints on the types that an op's operands have, or would
/// have.
llvm::Error checkTypes(OpKind kind, const Attributes &attributes,
                       const PerOperand<mlir::ShapedType> &types);

/// Gives `arrays`, which are tensors, a `tensor.empty` for each destination of
/// a convolution. There is a `state_update` exactly when there is a
/// `capture_count`.
void addEmptyDestinations(mlir::ImplicitLocOpBuilder &b,
                          PerOperand<mlir::Value> &arrays,
                          const Attributes &attributes);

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
