//===- TileNeighbours.cpp - Elementwise ops as work items -----------------===//
//
// An op's loops become rows by columns, where the columns are its destination's
// last dimension. A work item takes a few rows, or a part of a long one.
//
//===----------------------------------------------------------------------===//

#include "Neighbours.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Emit/Tiles.h"
#include "ccv/Kernel/CPU/Target.h"
#include "ccv/Kernel/ExpandMath.h"
#include "ccv/Kernel/Storage.h"
#include "ccv/Program/Passes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ccv {
#define GEN_PASS_DEF_TILENEIGHBOURSPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Enough to outweigh handing an item to a thread.
static constexpr int64_t elementsPerItem = 1 << 15;

namespace {
class NeighbourEmitter {
public:
  NeighbourEmitter(linalg::LinalgOp op, int64_t lanes)
      : b(op.getLoc(), op), op(op), lanes(lanes),
        order(op.getIndexingMapsArray().back()),
        columnLoop(order.getDimPosition(order.getNumResults() - 1)) {}

  void emit() {
    for (Range range : op.createLoopRanges(b, b.getLoc()))
      sizes.emplace_back(b, range.size);
    Index numColumns = sizes[columnLoop], numRows = 1;
    for (auto [loop, size] : llvm::enumerate(sizes))
      numRows = loop == columnLoop ? numRows : numRows * size;
    Index numParts = max(ceilDiv(numColumns, elementsPerItem), 1);
    Index rowsPerItem = max(elementsPerItem / max(numColumns, 1), 1);

    Index numItems = ceilDiv(numRows, rowsPerItem) * numParts;
    Index item = enterNeighbourItems(b, numItems);
    Index firstRow = item / numParts * rowsPerItem;
    Index begin = item % numParts * elementsPerItem;
    Index end = min(begin + elementsPerItem, numColumns);
    buildFor(b, firstRow, min(firstRow + rowsPerItem, numRows), 1,
             [&](Index row) { emitRow(row, begin, end); });
  }

private:
  /// No tile overlaps another, since the op may work in place.
  void emitRow(Index row, Index begin, Index end) {
    SmallVector<Index> point(sizes.size(), 0);
    for (unsigned dim : llvm::reverse(llvm::seq(order.getNumResults() - 1))) {
      unsigned loop = order.getDimPosition(dim);
      point[loop] = dim == 0 ? row : row % sizes[loop];
      row = row / sizes[loop];
    }
    for (int64_t width : {lanes, int64_t{1}}) {
      Index split = begin + roundDown(end - begin, width);
      buildFor(b, begin, split, width, [&](Index column) {
        point[columnLoop] = column;
        SmallVector<Value> inputs;
        for (OpOperand *use : op.getOpOperandsMatchingBBargs())
          inputs.push_back(getTile(b, *use, point, {{columnLoop, width}}));
        applyToTile(
            b, *op.getBlock(), inputs,
            getTile(b, *op.getDpsInitOperand(0), point, {{columnLoop, width}}));
      });
      begin = split;
    }
  }

  LocBuilder b;
  linalg::LinalgOp op;
  int64_t lanes;
  /// The loops, as the destination orders them.
  AffineMap order;
  unsigned columnLoop;
  SmallVector<Index> sizes;
};

struct TileNeighboursPass
    : ccv::impl::TileNeighboursPassBase<TileNeighboursPass> {
  using Base::Base;

  void runOnOperation() override {
    // Any other module would come to need the runtime's threads.
    if (!getOperation()
             .walk([](StatefulOp) { return WalkResult::interrupt(); })
             .wasInterrupted())
      return;
    std::optional<CPUTarget> target =
        CPUTarget::getOrEmitError(cpu, getOperation());
    if (!target) {
      signalPassFailure();
      return;
    }
    int64_t lanes = 2 * target->vectorBits / 32;
    getOperation().walk([&](linalg::LinalgOp op) {
      if (op.getNumReductionLoops() > 0 || !isTileable(op))
        return;
      // Also for rows too short to tile, so that fusion changes no bit.
      expandMath(op, {target->hasFMA});
      if (!mayFillTile(op, lanes))
        return;
      NeighbourEmitter(op, lanes).emit();
      op.erase();
    });
  }
};
} // namespace
