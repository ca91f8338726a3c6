//===- Neighbours.cpp - Tiles of linalg ops on buffers --------------------===//

#include "Neighbours.h"
#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Emit/Outline.h"
#include "ccv/Kernel/CPU/WorkLoop.h"
#include "ccv/Kernel/Storage.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace ccv;
using namespace mlir;

bool ccv::isTileable(linalg::LinalgOp op) {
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
  return isHostCode(op) && op.getNumDpsInits() == 1 &&
         op.getNumParallelLoops() > 0 &&
         op.getIndexingMapsArray().back().isProjectedPermutation() &&
         op.getIndexingMapsArray().back().getNumResults() ==
             op.getNumParallelLoops() &&
         llvm::all_of(op->getOpOperands(), hasTiles) &&
         llvm::all_of(op.getBlock()->without_terminator(), isScalarOp);
}

bool ccv::mayFillTile(linalg::LinalgOp op, int64_t lanes) {
  int64_t columns = op.getShape(op.getDpsInitOperand(0)).back();
  return (ShapedType::isDynamic(columns) || columns >= lanes) &&
         !llvm::is_contained(op.getStaticLoopRanges(), 0);
}

Index ccv::enterNeighbourItems(LocBuilder &b, Index count) {
  return enterWorkItems(b, count, b.getStringAttr("neighbour"));
}

Value ccv::getTile(LocBuilder &b, OpOperand &use, ArrayRef<Index> point,
                   ArrayRef<Extent> extents) {
  auto op = cast<linalg::LinalgOp>(use.getOwner());
  if (op.isScalar(&use))
    return use.get();
  auto metadata =
      memref::ExtractStridedMetadataOp::create(b, viewAsStorage(b, use.get()));
  Index offset(b, metadata.getConstifiedMixedOffset());
  SmallVector<OpFoldResult> steps(point.size(), b.getIndexAttr(0));
  for (auto [index, stride] :
       llvm::zip_equal(op.getMatchingIndexingMap(&use).getResults(),
                       metadata.getConstifiedMixedStrides()))
    if (auto loop = dyn_cast<AffineDimExpr>(index)) {
      offset = offset + point[loop.getPosition()] * Index(b, stride);
      steps[loop.getPosition()] = stride;
    }
  SmallVector<OpFoldResult> sizes, strides;
  for (Extent extent : extents) {
    sizes.push_back(b.getIndexAttr(extent.size));
    strides.push_back(steps[extent.loop]);
  }
  return memref::ReinterpretCastOp::create(
      b, metadata.getBaseBuffer(), offset.getFoldResult(b), sizes, strides);
}
