//===- Reshapes.h - The same tensor in another shape ------------*- C++ -*-===//

#ifndef CCV_EMIT_RESHAPES_H
#define CCV_EMIT_RESHAPES_H

#include "ccv/Emit/Index.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"

namespace ccv {

using Sizes = llvm::SmallVector<mlir::OpFoldResult>;
using Groups = llvm::SmallVector<mlir::ReassociationIndices>;

Sizes getSizes(LocBuilder &b, mlir::Value array);

/// Splits the dimensions of `array` into those of `sizes`.
mlir::Value expand(LocBuilder &b, mlir::Value array, const Groups &groups,
                   const Sizes &sizes);

mlir::Value collapse(LocBuilder &b, mlir::Value array, const Groups &groups);

/// Returns the groups that join all dimensions from `first` on, of `rank`.
Groups joinFrom(int64_t first, int64_t rank);

/// Joins the dimensions from the third on.
mlir::Value collapseChannels(LocBuilder &b, mlir::Value array);

/// The tuned pipelines turn this into strides, where it is next to the op.
mlir::Value swapLastTwo(LocBuilder &b, mlir::Value array);

/// Returns `count` copies of `array`, one after another along its first
/// dimension. Null gives null.
mlir::Value repeat(LocBuilder &b, mlir::Value array, mlir::OpFoldResult count);

} // namespace ccv

#endif // CCV_EMIT_RESHAPES_H
