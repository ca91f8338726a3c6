//===- UnfuseSlowRegions.cpp - Take out what kernels cannot do ------------===//

#include "ccv/Emit/Fused.h"
#include "ccv/Kernel/ExpandMath.h"
#include "ccv/Program/Passes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace ccv {
#define GEN_PASS_DEF_UNFUSESLOWREGIONSPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

static bool isSlow(StatefulOp op, StringRef name, const Fused &fused) {
  std::string obstacle = fused ? findObstacle(*fused.body) : "";
  if (!obstacle.empty())
    emitRemark(op.getLoc(), "the ")
        << name << " runs outside the kernel: " << obstacle;
  return !obstacle.empty();
}

namespace {
struct UnfuseSlowRegionsPass
    : ccv::impl::UnfuseSlowRegionsPassBase<UnfuseSlowRegionsPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](StatefulOp op) {
      if (isSlow(op, "producer", op.getProducer()))
        op = unfuseProducer(rewriter, op);
      if (isSlow(op, "consumer", op.getConsumer()))
        unfuseConsumer(rewriter, op);
    });
  }
};
} // namespace
