//===- Rewrite.h - Put a ccv op in place of a sum ---------------*- C++ -*-===//

#ifndef CCV_LIB_CONVERSION_LINALGTOCCV_REWRITE_H
#define CCV_LIB_CONVERSION_LINALGTOCCV_REWRITE_H

#include "Convolution.h"

namespace ccv::raising {

/// Builds the op, and its elementwise neighbours anew on [N, C], where they can
/// be fused. The ops that are then `unneeded` are left for the caller to erase.
void rewrite(Solver &solver, const Sum &sum, const Convolution &convolution,
             const llvm::SetVector<mlir::Operation *> &unneeded);

} // namespace ccv::raising

#endif // CCV_LIB_CONVERSION_LINALGTOCCV_REWRITE_H
