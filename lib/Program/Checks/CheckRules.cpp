//===- CheckRules.cpp - Assertions before each ccv op ---------------------===//

#include "ccv/Emit/RuleChecks.h"
#include "ccv/Program/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ccv {
#define GEN_PASS_DEF_CHECKRULESPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

namespace {
struct CheckRulesPass : ccv::impl::CheckRulesPassBase<CheckRulesPass> {
  void runOnOperation() override {
    getOperation()->walk([](StatefulOp op) {
      LocBuilder b(op.getLoc(), op);
      auto check = [&](Value holds, const Status &why, Value /*culprit*/) {
        cf::AssertOp::create(b, holds, why.getMessage());
      };
      buildSizeAssertions(b, op, check);
      buildRuleAssertions(b, op, check);
    });
  }
};
} // namespace
