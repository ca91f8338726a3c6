//===- FoldConstantTransposes.cpp - Transpose weights once ----------------===//
//
// Upstream's folding does not read a `dense_resource`, which is how torch-mlir
// stores weights.
//
//===----------------------------------------------------------------------===//

#include "PrepareTensors.h"
#include "ccv/Emit/Constants.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

using namespace ccv;
using namespace mlir;

/// Fills `to` with the elements of `from` that have these sizes and byte
/// strides, and returns where it has ended.
static char *gather(const char *from, ArrayRef<int64_t> sizes,
                    ArrayRef<int64_t> strides, size_t width, char *to) {
  if (sizes.empty())
    return std::copy_n(from, width, to);
  for (int64_t index : llvm::seq(sizes.front()))
    to = gather(from + (index * strides.front()), sizes.drop_front(),
                strides.drop_front(), width, to);
  return to;
}

namespace {

struct FoldConstantTranspose : OpRewritePattern<linalg::TransposeOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(linalg::TransposeOp op,
                                PatternRewriter &rewriter) const override {
    ElementsAttr constant;
    auto type = dyn_cast<RankedTensorType>(op.getInit().getType());
    if (!type || !type.hasStaticShape() ||
        !isa<FloatType>(type.getElementType()) ||
        !matchPattern(op.getInput(), m_Constant(&constant)))
      return failure();
    DenseElementsAttr elements = getDenseElements(constant);
    if (!elements || elements.empty())
      return failure();
    if (elements.isSplat()) {
      rewriter.replaceOpWithNewOp<arith::ConstantOp>(
          op, elements.resizeSplat(type));
      return success();
    }

    ArrayRef<char> bytes = elements.getRawData();
    int64_t width = static_cast<int64_t>(bytes.size()) / elements.size();
    SmallVector<int64_t> strides =
        computeStrides(elements.getType().getShape());
    for (int64_t &stride : strides)
      stride *= width;
    std::vector<char> moved(bytes.size());
    gather(bytes.data(), type.getShape(),
           applyPermutation(strides, op.getPermutation()), width, moved.data());
    rewriter.replaceOpWithNewOp<arith::ConstantOp>(
        op, DenseElementsAttr::getFromRawBuffer(type, moved));
    return success();
  }
};

} // namespace

void ccv::populateTransposeFolding(RewritePatternSet &patterns) {
  linalg::TransposeOp::getCanonicalizationPatterns(patterns,
                                                   patterns.getContext());
  patterns.add<FoldConstantTranspose>(patterns.getContext());
}
