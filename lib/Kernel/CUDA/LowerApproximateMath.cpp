//===- LowerApproximateMath.cpp - exp2 and 1/x as instructions ------------===//

#include "ccv/Kernel/CUDA/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace ccv {
#define GEN_PASS_DEF_LOWERAPPROXIMATEMATHPASS
#include "ccv/Kernel/CUDA/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Replaces an approximate f32 `op` with `lower` of each element of `operand`.
template <typename OpT>
static LogicalResult replaceElements(PatternRewriter &rewriter, OpT op,
                                     Value operand,
                                     function_ref<Value(Value)> lower) {
  auto type = dyn_cast<VectorType>(op.getType());
  if (!type || !type.getElementType().isF32() ||
      !bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::afn))
    return failure();
  // The conversion to LLVM takes apart only vectors of one dimension.
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  auto flatType = VectorType::get(type.getNumElements(), type.getElementType());
  auto elements = vector::ToElementsOp::create(
      b, vector::ShapeCastOp::create(b, flatType, operand));
  Value flat = vector::FromElementsOp::create(
      b, flatType, llvm::map_to_vector(elements.getResults(), lower));
  rewriter.replaceOpWithNewOp<vector::ShapeCastOp>(op, type, flat);
  return success();
}

static LogicalResult lowerExp2(math::Exp2Op op, PatternRewriter &rewriter) {
  return replaceElements(rewriter, op, op.getOperand(), [&](Value x) {
    return LLVM::CallIntrinsicOp::create(
               rewriter, op.getLoc(), x.getType(),
               rewriter.getStringAttr("llvm.nvvm.ex2.approx.ftz"), x)
        .getResult(0);
  });
}

static LogicalResult lowerReciprocal(arith::DivFOp op,
                                     PatternRewriter &rewriter) {
  if (!matchPattern(op.getLhs(), m_OneFloat()))
    return failure();
  return replaceElements(rewriter, op, op.getRhs(), [&](Value x) {
    return NVVM::RcpApproxFtzF32Op::create(rewriter, op.getLoc(), x.getType(),
                                           x);
  });
}

namespace {

struct LowerApproximateMathPass
    : ccv::impl::LowerApproximateMathPassBase<LowerApproximateMathPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(lowerExp2).add(lowerReciprocal);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};

} // namespace
