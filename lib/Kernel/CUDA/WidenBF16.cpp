//===- WidenBF16.cpp - From bf16 to f32 by a shuffle ----------------------===//

#include "ccv/Kernel/CUDA/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace ccv {
#define GEN_PASS_DEF_WIDENBF16PASS
#include "ccv/Kernel/CUDA/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

static LogicalResult widen(arith::ExtFOp op, PatternRewriter &rewriter) {
  auto from = dyn_cast<VectorType>(op.getIn().getType());
  if (!from || !from.getElementType().isBF16() ||
      op.getType() != from.clone(rewriter.getF32Type()))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  auto flatType = VectorType::get(from.getNumElements(), b.getI16Type());
  Value bits = vector::ShapeCastOp::create(
      b, flatType,
      arith::BitcastOp::create(b, from.clone(b.getI16Type()), op.getIn()));
  Value zeros = arith::ConstantOp::create(b, b.getZeroAttr(flatType));
  Value floats =
      vector::BitCastOp::create(b, flatType.clone(b.getF32Type()),
                                vector::InterleaveOp::create(b, zeros, bits));
  rewriter.replaceOpWithNewOp<vector::ShapeCastOp>(op, op.getType(), floats);
  return success();
}

namespace {

struct WidenBF16Pass : ccv::impl::WidenBF16PassBase<WidenBF16Pass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(widen);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};

} // namespace
