//===- CCVToLinalg.cpp - The portable lowering ----------------------------===//

#include "Forms.h"
#include "ccv/Conversion/CCVToLinalg/Passes.h"
#include "ccv/Emit/Fused.h"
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

namespace {

struct LowerToLinalg : OpInterfaceRewritePattern<StatefulOp> {
  LowerToLinalg(MLIRContext *context, LinalgForm form)
      : OpInterfaceRewritePattern(context), form(form) {}

  LogicalResult matchAndRewrite(StatefulOp op,
                                PatternRewriter &rewriter) const override {
    // The host's compiler decides what to fuse.
    op = unfuseConsumer(rewriter, unfuseProducer(rewriter, op));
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
