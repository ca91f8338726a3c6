//===- CCVToLinalg.cpp - The portable lowering ----------------------------===//

#include "Forms.h"
#include "ccv/Conversion/CCVToLinalg/Passes.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Emit/Fused.h"
#include "ccv/Emit/Tiles.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace ccv {
#define GEN_PASS_DEF_CONVERTCCVTOLINALGPASS
#include "ccv/Conversion/CCVToLinalg/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Returns an op on [N, C] copies of a stacked batch, which takes its place.
static StatefulOp unstack(RewriterBase &rewriter, StatefulOp op) {
  if (!op.isStacked())
    return op;
  rewriter.setInsertionPoint(op);
  LocBuilder b(op.getLoc(), rewriter);
  Temporaries temporaries(b, /*areTensors=*/false);
  PerOperand<Value> arrays = getArrays(op);
  SmallVector<std::pair<Value, Value>> results;
  for (Operand operand : arrays.getPresent()) {
    if (!isPerToken(operand))
      continue;
    Value stack = *arrays[operand];
    Value copy = temporaries.allocate(
        {getSize(b, stack, 0), getSize(b, stack, 1), getSize(b, stack, 2)},
        op.getDataType());
    if (isOutput(operand))
      results.emplace_back(copy, stack);
    else
      buildCopy(b, stack, copy);
    arrays[operand] = memref::CollapseShapeOp::create(
        b, copy, ArrayRef<ReassociationIndices>{{0, 1}, {2}});
  }
  StatefulOp flat = createLike(b, op, arrays, Fusion());
  for (auto [copy, stack] : results)
    buildCopy(b, copy, stack);
  temporaries.release();
  rewriter.eraseOp(op);
  return flat;
}

namespace {

struct LowerToLinalg : OpInterfaceRewritePattern<StatefulOp> {
  LowerToLinalg(MLIRContext *context, LinalgForm form)
      : OpInterfaceRewritePattern(context), form(form) {}

  LogicalResult matchAndRewrite(StatefulOp op,
                                PatternRewriter &rewriter) const override {
    // The host's compiler decides what to fuse.
    op = unfuseConsumer(rewriter, unfuseProducer(rewriter, op));
    op = unstack(rewriter, op);
    rewriter.setInsertionPoint(op);
    LocBuilder b(op.getLoc(), rewriter);
    bool mayLoop = form != LinalgForm::Gather;
    SmallVector<Value> outputs =
        op.isGradient() ? buildGradient(b, op, mayLoop)
                        : (mayLoop ? buildLoopForm : buildGatherForm)(b, op);
    rewriter.replaceOp(op, ArrayRef(outputs).take_front(op->getNumResults()));
    return success();
  }

  LinalgForm form;
};

struct ConvertCCVToLinalgPass
    : ccv::impl::ConvertCCVToLinalgPassBase<ConvertCCVToLinalgPass> {
  using Base::Base;

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateCCVToLinalgPatterns(patterns, form);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};

} // namespace

void ccv::populateCCVToLinalgPatterns(RewritePatternSet &patterns,
                                      LinalgForm form) {
  patterns.add<LowerToLinalg>(patterns.getContext(), form);
}
