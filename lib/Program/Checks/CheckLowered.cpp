//===- CheckLowered.cpp - Refuse what is left behind ----------------------===//

#include "ccv/Program/Passes.h"
#include "mlir/IR/BuiltinOps.h"

namespace ccv {
#define GEN_PASS_DEF_CHECKLOWEREDPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

namespace {

struct CheckLoweredPass : ccv::impl::CheckLoweredPassBase<CheckLoweredPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    SmallVector<Operation *> left, casts;
    getOperation()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      StringRef dialect = op->getName().getDialectNamespace();
      if (op == getOperation() || isa<ModuleOp>(op) || dialect == "llvm" ||
          dialect == "nvvm")
        return WalkResult::advance();
      // A script of transformations is no part of the program.
      if (dialect != "transform")
        (isa<UnrealizedConversionCastOp>(op) ? casts : left).push_back(op);
      return WalkResult::skip();
    });
    // Any other op that is left has casts around it, which say nothing new.
    for (Operation *op : left.empty() ? casts : left) {
      op->emitOpError("has no lowering in this pipeline");
      signalPassFailure();
    }
  }
};

} // namespace
