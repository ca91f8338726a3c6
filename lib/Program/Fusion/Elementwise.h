//===- Elementwise.h - One view of every elementwise op ---------*- C++ -*-===//

#ifndef CCV_LIB_PROGRAM_FUSION_ELEMENTWISE_H
#define CCV_LIB_PROGRAM_FUSION_ELEMENTWISE_H

#include "mlir/IR/Builders.h"

namespace ccv {

/// An element of a tensor, or a scalar.
struct Access {
  mlir::Value value;
  /// Gives the element's indices. Each is a dimension, or 0.
  mlir::AffineMap map;
};

/// An op on tensors whose result is a scalar function of its inputs' elements:
/// `arith`, `math`, a cast, a splat, or a `linalg` op with no reduction.
class Elementwise {
public:
  static std::optional<Elementwise> match(mlir::Operation *op);

  /// Takes an element of each input, and ends in a `ccv.yield`.
  mlir::Block &getBody() const { return *body; }
  /// Their maps start from the indices of the result.
  llvm::ArrayRef<Access> getInputs() const { return inputs; }
  /// The scalar ops that it takes for each element.
  int64_t getCost() const;
  /// Whether it only repeats elements, and so is worth no pass of its own.
  bool isBroadcast() const;

private:
  mlir::Value take(mlir::OpBuilder &b, Access input);
  mlir::Value buildScalarOp(mlir::OpBuilder &b, mlir::Operation *op);
  mlir::Value buildLinalgBody(mlir::OpBuilder &b, mlir::Operation *op);

  std::unique_ptr<mlir::Block> body = std::make_unique<mlir::Block>();
  llvm::SmallVector<Access> inputs;
};

/// Returns the ops in `body` that compute something.
int64_t countSteps(mlir::Block &body);

/// Has each `tensor.dim` under `root` ask what an elementwise op or a
/// convolution was given, and not its result. Only real uses then remain.
void forwardDims(mlir::Operation *root);

/// Where the elementwise neighbours of `convolution` take slices of a wider
/// elementwise op, does that op on each of its slices instead.
void sinkSlices(mlir::Operation *convolution,
                llvm::function_ref<void(mlir::Operation *)> willErase);

} // namespace ccv

#endif // CCV_LIB_PROGRAM_FUSION_ELEMENTWISE_H
