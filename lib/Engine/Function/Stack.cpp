//===- Stack.cpp - An error in place of a stack overflow ------------------===//

#include "Steps.h"

#include "mlir/Analysis/CallGraph.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/SCCIterator.h"

using namespace ccv;
using namespace mlir;

void ccv::moveLargeBuffersToHeap(ModuleOp module) {
  constexpr int64_t maxElements = 1024;
  module.walk([](memref::AllocaOp op) {
    MemRefType type = op.getType();
    if (type.hasStaticShape() && type.getNumElements() <= maxElements)
      return;
    // The frame frees it when the call ends.
    ImplicitLocOpBuilder b(op.getLoc(), op);
    op->replaceAllUsesWith(
        memref::AllocOp::create(b, type, op.getDynamicSizes(),
                                op.getSymbolOperands(), op.getAlignmentAttr()));
    op.erase();
  });
}

void ccv::checkRecursion(ModuleOp module) {
  const CallGraph graph(module);
  for (auto cycle = llvm::scc_begin(&graph); !cycle.isAtEnd(); ++cycle) {
    if (!cycle.hasCycle() || cycle->front()->isExternal())
      continue;
    for (const CallGraphNode *function : *cycle) {
      auto b = ImplicitLocOpBuilder::atBlockBegin(
          module.getLoc(), &function->getCallableRegion()->front());
      FailureOr<LLVM::LLVMFuncOp> check = LLVM::lookupOrCreateFn(
          b, module, "ccvCheckStack", {}, b.getType<LLVM::LLVMVoidType>());
      if (succeeded(check))
        LLVM::CallOp::create(b, *check, ValueRange());
    }
  }
}
