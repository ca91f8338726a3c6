//===- Convolution.h - Whether a sum is causal ------------------*- C++ -*-===//

#ifndef CCV_LIB_CONVERSION_LINALGTOCCV_CONVOLUTION_H
#define CCV_LIB_CONVERSION_LINALGTOCCV_CONVOLUTION_H

#include "Sum.h"
#include "Users.h"
#include "llvm/Support/Error.h"

namespace ccv::raising {

/// All that a ccv op needs, as elements of the program's tensors.
struct Convolution {
  /// Proves that `sum`, which `root` is, convolves new tokens with the samples
  /// before them, or says why not.
  static llvm::Expected<Convolution> match(Solver &solver, const Element &root,
                                           const Sum &sum);

  /// The tensor that the sum is.
  mlir::Value root;
  Axes axes;
  Users users;
  Element tokens;
  /// The samples before the first token, oldest first. A zero has no value.
  llvm::SmallVector<Element, 0> history;
  /// Oldest first.
  llvm::SmallVector<Element, 4> weights;
  int64_t dilation = 1;
  /// A tensor of the last samples, which has as many as `history` does along
  /// `stateTime`.
  std::optional<Element> newState;
  Symbol stateTime = 0;
};

/// Whether a sum is meant as a convolution, and so is worth a reason.
bool hasTimeAxis(Solver &solver, const Sum &sum);

/// Whether the op of `convolution` is to serve this use of the new state.
bool isLaterUse(const Convolution &convolution, mlir::OpOperand &use);

} // namespace ccv::raising

#endif // CCV_LIB_CONVERSION_LINALGTOCCV_CONVOLUTION_H
