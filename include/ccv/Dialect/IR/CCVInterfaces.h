//===- CCVInterfaces.h - What the ccv ops share -----------------*- C++ -*-===//

#ifndef CCV_DIALECT_IR_CCVINTERFACES_H
#define CCV_DIALECT_IR_CCVINTERFACES_H

#include "ccv/Contract/ArrayType.h"
#include "ccv/Contract/Attributes.h"
#include "ccv/Contract/Specialization.h"
#include "mlir/IR/OpDefinition.h"

namespace ccv {

/// One of a convolution's two regions, and the operands that go with it.
struct Fused {
  explicit operator bool() const { return body != nullptr; }

  /// Takes an element of the input or of the result, and one of each of
  /// `inputs`. Null if nothing is fused on this side.
  mlir::Block *body = nullptr;
  llvm::SmallVector<mlir::Value> inputs;
};

struct Fusion {
  Fused producer, consumer;
};

/// The dimensions of a fused input of this type: [N, C], [N, 1], [C] or none.
std::array<Dim, 3> getFusedDims(mlir::Type type);

/// Whether a fused input of this type has an element for each of [N, C].
inline bool isPerElement(mlir::Type type) {
  return getFusedDims(type)[1] == Dim::Channels;
}

/// Whether the input, the output and the fused inputs of an op with regions may
/// have these elements.
bool isFusedElementType(mlir::Type type);

/// Whether `operand` has one of ODS's operand groups to itself. The producer's
/// inputs stand at InputGate, and all the consumer's at OutputGate.
constexpr bool hasGroup(OpKind kind, Operand operand) {
  return takes(kind, operand) && operand != Operand::Residual;
}

} // namespace ccv

#include "ccv/Dialect/IR/CCVInterfaces.h.inc"

#endif // CCV_DIALECT_IR_CCVINTERFACES_H
