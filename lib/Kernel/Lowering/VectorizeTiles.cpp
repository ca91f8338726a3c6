//===- VectorizeTiles.cpp - From linalg tiles to vectors ------------------===//

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Kernel/Passes.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace ccv {
#define GEN_PASS_DEF_VECTORIZETILESPASS
#include "ccv/Kernel/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

namespace {

struct VectorizeTilesPass
    : ccv::impl::VectorizeTilesPassBase<VectorizeTilesPass> {
  void runOnOperation() override {
    if (!getOperation()->hasAttr(CCVDialect::kernelAttrName))
      return;
    IRRewriter rewriter(&getContext());
    WalkResult result = getOperation().walk([&](linalg::LinalgOp tile) {
      rewriter.setInsertionPoint(tile);
      FailureOr<linalg::VectorizationResult> vectorized =
          linalg::vectorize(rewriter, tile);
      if (failed(vectorized))
        return WalkResult(tile.emitOpError("cannot be vectorized"));
      rewriter.replaceOp(tile, vectorized->replacements);
      return WalkResult::advance();
    });
    // Folding marks the transfers as in bounds, and drops the unused reads.
    if (result.wasInterrupted() ||
        failed(
            applyPatternsGreedily(getOperation(), FrozenRewritePatternSet())))
      signalPassFailure();
  }
};

} // namespace
