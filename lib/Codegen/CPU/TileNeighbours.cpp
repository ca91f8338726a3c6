//===- TileNeighbours.cpp - Elementwise ops as work items -----------------===//
//
// An op's loops become rows by columns, where the columns are its destination's
// last dimension. A work item takes a few rows, or a part of a long one.
//
//===----------------------------------------------------------------------===//

#include "ccv/Codegen/CPU/Passes.h"
#include "ccv/Codegen/CPU/Target.h"
#include "ccv/Codegen/ExpandMath.h"
#include "ccv/Codegen/Outline.h"
#include "ccv/Codegen/Storage.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Dialect/Utils/Tiles.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ccv {
#define GEN_PASS_DEF_TILENEIGHBOURSPASS
#include "ccv/Codegen/CPU/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Enough to outweigh handing an item to a thread.
static constexpr int64_t elementsPerItem = 1 << 15;

static bool isTileable(linalg::LinalgOp op) {
  auto hasTiles = [&](OpOperand &use) {
    auto type = dyn_cast<MemRefType>(use.get().getType());
    return (type ? type.isStrided() && isFusedElementType(type.getElementType())
                 : use.get().getType().isIntOrIndexOrFloat()) &&
           op.getMatchingIndexingMap(&use).isProjectedPermutation(
               /*allowZeroInResults=*/true);
  };
  auto isScalarOp = [](Operation &nested) {
    return isa_and_present<arith::ArithDialect, math::MathDialect>(
               nested.getDialect()) &&
           llvm::all_of(llvm::concat<Type>(TypeRange(nested.getOperands()),
                                           TypeRange(nested.getResults())),
                        [](Type type) { return type.isIntOrIndexOrFloat(); });
  };
  return isHostCode(op) && op.getNumDpsInits() == 1 && op.getNumLoops() > 0 &&
         op.getNumReductionLoops() == 0 &&
         op.getIndexingMapsArray().back().isPermutation() &&
         llvm::all_of(op->getOpOperands(), hasTiles) &&
         llvm::all_of(op.getBlock()->without_terminator(), isScalarOp);
}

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
    auto items = scf::ForallOp::create(
        b, ArrayRef<OpFoldResult>(numItems.getFoldResult(b)), ValueRange(),
        std::nullopt);
    items->setAttr(CCVDialect::kernelAttrName, b.getStringAttr("neighbour"));
    b.setInsertionPointToStart(items.getBody());
    Index item(b, items.getInductionVar(0));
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
          inputs.push_back(getTile(*use, point, width));
        applyToTile(b, *op.getBlock(), inputs,
                    getTile(*op.getDpsInitOperand(0), point, width));
      });
      begin = split;
    }
  }

  /// Views the `width` elements that go with the columns from `point` on.
  Value getTile(OpOperand &use, ArrayRef<Index> point, int64_t width) {
    if (op.isScalar(&use))
      return use.get();
    auto metadata = memref::ExtractStridedMetadataOp::create(
        b, viewAsStorage(b, use.get()));
    Index offset(b, metadata.getConstifiedMixedOffset()), step = 0;
    for (auto [index, stride] :
         llvm::zip_equal(op.getMatchingIndexingMap(&use).getResults(),
                         metadata.getConstifiedMixedStrides()))
      if (auto loop = dyn_cast<AffineDimExpr>(index)) {
        offset = offset + point[loop.getPosition()] * Index(b, stride);
        step = loop.getPosition() == columnLoop ? Index(b, stride) : step;
      }
    return memref::ReinterpretCastOp::create(
        b, metadata.getBaseBuffer(), offset.getFoldResult(b),
        ArrayRef<OpFoldResult>(b.getIndexAttr(width)),
        ArrayRef(step.getFoldResult(b)));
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
      if (!isTileable(op))
        return;
      // Also for rows too short to tile, so that fusion changes no bit.
      expandMath(op, {target->hasFMA});
      int64_t columns = op.getShape(op.getDpsInitOperand(0)).back();
      if ((ShapedType::isStatic(columns) && columns < lanes) ||
          llvm::is_contained(op.getStaticLoopRanges(), 0))
        return;
      NeighbourEmitter(op, lanes).emit();
      op.erase();
    });
  }
};
} // namespace
