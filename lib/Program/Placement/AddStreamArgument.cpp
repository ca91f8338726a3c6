//===- AddStreamArgument.cpp - Run on the caller's stream -----------------===//

#include "ccv/Program/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace ccv {
#define GEN_PASS_DEF_ADDSTREAMARGUMENTPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Replaces `op` with one that waits for `token`, and returns its own token.
static Value makeAsynchronous(gpu::AsyncOpInterface op, Value token) {
  op.addAsyncDependency(token);
  OperationState state(op.getLoc(), op->getName(), op->getOperands(),
                       op->getResultTypes(), op->getAttrs());
  state.addTypes(token.getType());
  Operation *chained = OpBuilder(op).create(state);
  op->replaceAllUsesWith(chained->getResults().drop_back());
  op.erase();
  return chained->getResults().back();
}

namespace {

struct AddStreamArgumentPass
    : ccv::impl::AddStreamArgumentPassBase<AddStreamArgumentPass> {
  void runOnOperation() override {
    Type type = gpu::AsyncTokenType::get(&getContext());
    SmallVector<func::FuncOp> functions;
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() &&
          succeeded(function.insertArgument(function.getNumArguments(), type,
                                            nullptr, function.getLoc()))) {
        functions.push_back(function);
        extended.insert(function.getSymNameAttr());
      }
    for (func::FuncOp function : functions)
      for (Block &block : function)
        chain(block, function.getArguments().back());
  }

  void chain(Block &block, Value token) {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      if (auto copy = dyn_cast<gpu::MemcpyOp>(op);
          copy && !copy.getDst().getDefiningOp<gpu::AllocOp>()) {
        op.emitOpError("would have the host wait for the caller's stream");
        signalPassFailure();
      }
      auto work = dyn_cast<gpu::AsyncOpInterface>(op);
      auto call = dyn_cast<func::CallOp>(op);
      if (work && !work.getAsyncToken() && work.getAsyncDependencies().empty())
        token = makeAsynchronous(work, token);
      else if (call && extended.contains(call.getCalleeAttr().getAttr()))
        call.getOperandsMutable().append(token);
      else
        for (Region &region : op.getRegions())
          for (Block &nested : region)
            chain(nested, token);
    }
  }

  DenseSet<StringAttr> extended;
};

} // namespace
