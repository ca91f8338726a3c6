//===- Sum.h - A sum of products, channel by channel ------------*- C++ -*-===//
//
// A convolution op, an einsum over a window and a sum of shifted slices all
// come to this, once reductions are unrolled.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_CONVERSION_LINALGTOCCV_SUM_H
#define CCV_LIB_CONVERSION_LINALGTOCCV_SUM_H

#include "Element.h"
#include "llvm/ADT/SetVector.h"

namespace ccv::raising {

struct Tap {
  Element sample, weight;
};

/// What an element is, if it is `round(silu(bias + Σ weight · sample))`. Each
/// weight and the bias vary along the channels alone. The rounding, SiLU and
/// the bias are optional.
struct Sum {
  /// `root` spans the result of an op that computes something.
  static std::optional<Sum> match(Solver &solver, const Element &root);

  llvm::SmallVector<Tap, 4> taps;
  std::optional<Element> bias;
  bool hasSiLU = false, isRounded = false;
  /// Absent if there is one channel.
  std::optional<Symbol> channel;
  /// The ops whose arithmetic this is.
  llvm::SetVector<mlir::Operation *> parts;
  /// One of those that is written as a convolution, or null.
  mlir::Operation *convolution = nullptr;
};

/// Whether `op` is a linalg op that slides a window along an operand.
bool slidesWindow(mlir::Operation *op);

} // namespace ccv::raising

#endif // CCV_LIB_CONVERSION_LINALGTOCCV_SUM_H
