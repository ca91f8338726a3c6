//===- TileContractions.cpp - Matmuls as work items -----------------------===//
//
// Each sum takes its terms in order, with the op's own arithmetic, so the bits
// are those of plain loops. A tile of sums stays in registers for a few terms.
//
//===----------------------------------------------------------------------===//

#include "Neighbours.h"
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
#define GEN_PASS_DEF_TILECONTRACTIONSPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// An item's sums stay in the second cache, while the weights stream past them.
static constexpr int64_t rowsPerItem = 64, columnsPerItem = 512;
/// Rows of weights often share a set of the first cache, which has eight ways.
static constexpr int64_t termsPerPass = 8;
/// With two vectors in a row, this hides the latency of an addition.
static constexpr int64_t rowsPerTile = 4;

namespace {

class ContractionEmitter {
public:
  ContractionEmitter(linalg::LinalgOp op, int64_t lanes)
      : b(op.getLoc(), op), op(op), lanes(lanes), point(op.getNumLoops(), 0) {}

  void emit();

private:
  void emitPass(Span rows, Span columns, Span terms);
  void emitTile(ArrayRef<Extent> extents, Span terms);
  /// Covers `span` with tiles of `size`, and what is left with tiles of 1.
  void cover(unsigned loop, Span span, int64_t size,
             function_ref<void(Extent)> emit);

  LocBuilder b;
  linalg::LinalgOp op;
  int64_t lanes;
  /// The destination's last loop, the one before it if any, and the reduction.
  unsigned columnLoop = 0, termLoop = 0;
  std::optional<unsigned> rowLoop;
  SmallVector<Index> point;
  Block *item = nullptr;
};

} // namespace

void ContractionEmitter::cover(unsigned loop, Span span, int64_t size,
                               function_ref<void(Extent)> emit) {
  Index split = span.begin + roundDown(span.size, size);
  auto emitTiles = [&](Index begin, Index end, int64_t step) {
    buildFor(b, begin, end, step, [&](Index index) {
      point[loop] = index;
      emit({loop, step});
    });
  };
  emitTiles(span.begin, split, size);
  emitTiles(split, span.begin + span.size, 1);
}

void ContractionEmitter::emitTile(ArrayRef<Extent> extents, Span terms) {
  Value destination = getTile(b, *op.getDpsInitOperand(0), point, extents);
  auto type = cast<MemRefType>(destination.getType());
  Value sums = allocateScratch(b, item, type.getShape(), type.getElementType());
  buildCopy(b, destination, sums);
  buildFor(b, terms.begin, terms.begin + terms.size, 1, [&](Index term) {
    point[termLoop] = term;
    SmallVector<Value> inputs;
    for (OpOperand *use : op.getDpsInputOperands())
      inputs.push_back(getTile(b, *use, point, extents));
    inputs.push_back(sums);
    applyToTile(b, *op.getBlock(), inputs, sums);
  });
  buildCopy(b, sums, destination);
}

void ContractionEmitter::emitPass(Span rows, Span columns, Span terms) {
  auto emitColumns = [&](SmallVector<Extent> extents) {
    extents.emplace_back();
    cover(columnLoop, columns, lanes, [&](Extent extent) {
      extents.back() = extent;
      emitTile(extents, terms);
    });
  };
  if (rowLoop)
    cover(*rowLoop, rows, rowsPerTile,
          [&](Extent extent) { emitColumns({extent}); });
  else
    emitColumns({});
}

void ContractionEmitter::emit() {
  SmallVector<Index> sizes;
  for (Range range : op.createLoopRanges(b, b.getLoc()))
    sizes.emplace_back(b, range.size);
  SmallVector<unsigned> outer, reductions;
  AffineMap order = op.getIndexingMapsArray().back();
  for (unsigned dim : llvm::seq(order.getNumResults()))
    outer.push_back(order.getDimPosition(dim));
  op.getReductionDims(reductions);
  termLoop = reductions.front();
  columnLoop = outer.pop_back_val();
  if (!outer.empty())
    rowLoop = outer.pop_back_val();

  Index numRows = rowLoop ? sizes[*rowLoop] : 1;
  Index numItems = ceilDiv(numRows, rowsPerItem) *
                   ceilDiv(sizes[columnLoop], columnsPerItem);
  for (unsigned loop : outer)
    numItems = numItems * sizes[loop];
  Index rest = enterNeighbourItems(b, numItems);
  item = b.getInsertionBlock();
  auto takeBlock = [&](Index size, int64_t perItem) -> Span {
    Index count = ceilDiv(size, perItem), begin = rest % count * perItem;
    rest = rest / count;
    return {begin,
            count.getConstant() == 1 ? size : min(size - begin, perItem)};
  };
  // Rows vary fastest, so that items in order share their weights.
  Span rows = takeBlock(numRows, rowsPerItem);
  Span columns = takeBlock(sizes[columnLoop], columnsPerItem);
  for (unsigned loop : outer)
    point[loop] = takeBlock(sizes[loop], 1).begin;
  buildFor(b, 0, sizes[termLoop], termsPerPass, [&](Index first) {
    emitPass(rows, columns,
             {first, min(sizes[termLoop] - first, termsPerPass)});
  });
}

namespace {

struct TileContractionsPass
    : ccv::impl::TileContractionsPassBase<TileContractionsPass> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<CPUTarget> target =
        CPUTarget::getOrEmitError(cpu, getOperation());
    if (!target) {
      signalPassFailure();
      return;
    }
    int64_t lanes = 2 * target->vectorBits / 32;
    getOperation().walk([&](linalg::LinalgOp op) {
      if (op.getNumReductionLoops() != 1 || !isTileable(op) ||
          !linalg::isaContractionOpInterface(op) || !mayFillTile(op, lanes))
        return;
      computeInF32(op);
      ContractionEmitter(op, lanes).emit();
      op.erase();
    });
  }
};

} // namespace
