//===- PrepareGradients.cpp - Settle a gradient's operands ----------------===//

#include "ccv/Contract/GradientScratch.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Emit/Batch.h"
#include "ccv/Kernel/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace ccv {
#define GEN_PASS_DEF_PREPAREGRADIENTSPASS
#include "ccv/Kernel/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

static void addScratch(RewriterBase &rewriter, StatefulOp op) {
  if (!lacksScratch(op.getKind(), op.getNumTaps(), op.getPresence()))
    return;
  LocBuilder b(op.getLoc(), op);
  Batch batch(b, op, Batch::Trust::Checked);
  Temporaries temporaries(b, op.isOnTensors());
  PerOperand<Value> arrays = getArrays(op);
  arrays[Operand::Scratch] = temporaries.allocate(
      countScratch(batch.getNumTokens(), batch.getNumSequences(),
                   batch.getNumChannels(), op.getNumTaps()),
      b.getF32Type());
  b.setInsertionPointAfter(op);
  temporaries.release();
  rewriter.setInsertionPoint(op);
  replaceWithOperands(rewriter, op, arrays);
}

namespace {
struct PrepareGradientsPass
    : ccv::impl::PrepareGradientsPassBase<PrepareGradientsPass> {
  void runOnOperation() override {
    PatternRewriter rewriter(&getContext());
    getOperation()->walk([&](VarlenCausalConvGradOp op) {
      rewriter.setInsertionPoint(op);
      std::ignore = VarlenCausalConvGradOp::canonicalize(op, rewriter);
    });
    getOperation()->walk(
        [&](VarlenCausalConvGradOp op) { addScratch(rewriter, op); });
  }
};
} // namespace
