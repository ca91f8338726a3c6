//===- Neighbours.h - Tiles of linalg ops on buffers ------------*- C++ -*-===//

#ifndef CCV_LIB_PROGRAM_NEIGHBOURS_NEIGHBOURS_H
#define CCV_LIB_PROGRAM_NEIGHBOURS_NEIGHBOURS_H

#include "ccv/Emit/Index.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace ccv {

/// Whether `op` computes on scalars alone, and has operands that strides can
/// cut into tiles.
bool isTileable(mlir::linalg::LinalgOp op);

/// Whether the static sizes of `op` leave room for a tile of `lanes` columns.
bool mayFillTile(mlir::linalg::LinalgOp op, int64_t lanes);

/// Emits a loop over work items, moves `b` into it, and returns the item.
Index enterNeighbourItems(LocBuilder &b, Index count);

/// How many iterations of one of an op's loops a tile has.
struct Extent {
  unsigned loop;
  int64_t size;
};

/// Views the elements of an operand that go with the iterations from `point`
/// on. The view has a dimension for each extent. A scalar is returned as it is.
mlir::Value getTile(LocBuilder &b, mlir::OpOperand &use,
                    llvm::ArrayRef<Index> point,
                    llvm::ArrayRef<Extent> extents);

} // namespace ccv

#endif // CCV_LIB_PROGRAM_NEIGHBOURS_NEIGHBOURS_H
