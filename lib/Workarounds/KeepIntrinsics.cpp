//===- KeepIntrinsics.cpp - Keep instructions out of libdevice ------------===//

#include "ccv/Workarounds/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/PatternMatch.h"

namespace ccv {
#define GEN_PASS_DEF_KEEPINTRINSICSPASS
#include "ccv/Workarounds/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

namespace {
struct KeepIntrinsicsPass
    : ccv::impl::KeepIntrinsicsPassBase<KeepIntrinsicsPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](Operation *op) {
      if (!isa<LLVM::CopySignOp, LLVM::FAbsOp, LLVM::FCeilOp, LLVM::FFloorOp,
               LLVM::RoundEvenOp, LLVM::RoundOp, LLVM::SqrtOp>(op))
        return;
      StringRef name = op->getName().getStringRef().rsplit('.').second;
      rewriter.setInsertionPoint(op);
      rewriter.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
          op, op->getResult(0).getType(),
          rewriter.getStringAttr("llvm." + name), op->getOperands());
    });
  }
};
} // namespace
