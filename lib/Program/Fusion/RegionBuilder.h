//===- RegionBuilder.h - Elementwise ops as one scalar region ---*- C++ -*-===//

#ifndef CCV_LIB_PROGRAM_FUSION_REGIONBUILDER_H
#define CCV_LIB_PROGRAM_FUSION_REGIONBUILDER_H

#include "Elementwise.h"

#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

namespace ccv {

/// Inlines some elementwise ops, and every broadcast that they read, into one
/// block. It changes no IR until it is finished.
class RegionBuilder {
public:
  RegionBuilder(const llvm::SetVector<mlir::Operation *> &members,
                mlir::Location loc);

  /// Returns an element, whose map starts from a token and a channel.
  mlir::Value getElement(Access access);
  /// Returns what a region that the op already has makes of `element`.
  mlir::Value apply(const Fused &fused, mlir::Value element);
  /// Starts a consumer, and returns its first argument.
  mlir::Value takeResult(mlir::Type type);
  /// Has `element` stand for that of an [N, C] tensor.
  void define(mlir::Value tensor, mlir::Value element);
  /// Makes one of the leaves a producer's first argument, and returns it, if
  /// one is [N, C].
  std::optional<Access> takeInput();

  /// What it reads from outside.
  llvm::ArrayRef<Access> getLeaves() const { return leaves; }
  int64_t getCost() { return countSteps(body); }

  /// Ends the block, and has `outside` emit the leaves as fused inputs.
  Fused finish(mlir::OpBuilder &outside, mlir::Value yielded, bool onPadding);

private:
  const llvm::SetVector<mlir::Operation *> &members;
  mlir::Block body;
  mlir::ImplicitLocOpBuilder b;
  /// They go with the last of the block's arguments.
  llvm::SmallVector<Access> leaves;
  llvm::DenseMap<std::pair<mlir::Value, mlir::AffineMap>, mlir::Value> known;
};

/// Returns a tensor that is [N, C], [N, 1], [C] or of rank 0, or a scalar.
mlir::Value buildFusedInput(mlir::OpBuilder &b, Access leaf);

} // namespace ccv

#endif // CCV_LIB_PROGRAM_FUSION_REGIONBUILDER_H
