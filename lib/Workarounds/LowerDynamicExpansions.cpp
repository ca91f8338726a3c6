//===- LowerDynamicExpansions.cpp - expand_shape by its own sizes ---------===//

#include "ccv/Emit/Index.h"
#include "ccv/Workarounds/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace ccv {
#define GEN_PASS_DEF_LOWERDYNAMICEXPANSIONSPASS
#include "ccv/Workarounds/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

static void lower(memref::ExpandShapeOp op) {
  LocBuilder b(op.getLoc(), op);
  auto source = memref::ExtractStridedMetadataOp::create(b, op.getSrc());
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape();
  SmallVector<OpFoldResult> strides(sizes.size());
  for (auto [group, innermost] : llvm::zip_equal(
           op.getReassociationIndices(), source.getConstifiedMixedStrides())) {
    Index stride(b, innermost);
    for (int64_t dim : llvm::reverse(group)) {
      strides[dim] = stride.getFoldResult(b);
      stride = stride * Index(b, sizes[dim]);
    }
  }
  // A cast to this type would fold into a later copy, and hide that it is
  // dense.
  MemRefType type = op.getType();
  auto [knownStrides, knownOffset] = type.getStridesAndOffset();
  auto prefer = [&](int64_t known, OpFoldResult found) -> OpFoldResult {
    return ShapedType::isStatic(known) ? b.getIndexAttr(known) : found;
  };
  for (auto [known, stride] : llvm::zip_equal(knownStrides, strides))
    stride = prefer(known, stride);
  op->replaceAllUsesWith(memref::ReinterpretCastOp::create(
      b, type, op.getSrc(),
      prefer(knownOffset, source.getConstifiedMixedOffset()), sizes, strides));
  op.erase();
}

namespace {
struct LowerDynamicExpansionsPass
    : ccv::impl::LowerDynamicExpansionsPassBase<LowerDynamicExpansionsPass> {
  void runOnOperation() override {
    getOperation()->walk([](memref::ExpandShapeOp op) {
      if (!op.getOutputShape().empty())
        lower(op);
    });
  }
};
} // namespace
