//===- BufferClasses.cpp - Buffers that must live together ----------------===//

#include "BufferClasses.h"

#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

static bool isBuffer(Value value) {
  return isa<BaseMemRefType>(value.getType());
}

SmallVector<SmallVector<Value>> ccv::findBufferClasses(Operation *root) {
  llvm::EquivalenceClasses<Value> classes;
  auto unite = [&](ValueRange from, ValueRange to) {
    for (auto [first, second] : llvm::zip_equal(from, to))
      if (isBuffer(first) && isBuffer(second))
        classes.unionSets(first, second);
  };
  // Upstream's analysis looks into no callee, and so has to assume too much.
  for (const auto &[from, targets] : BufferViewFlowAnalysis(root))
    for (Value to : targets)
      if (!to.getDefiningOp<func::CallOp>() &&
          !to.getDefiningOp<memref::AllocOp>())
        unite(from, to);
  SymbolTableCollection symbols;
  root->walk([&](func::CallOp call) {
    auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(
        call, call.getCalleeAttr());
    if (callee.isExternal())
      return;
    unite(call.getOperands(), callee.getArguments());
    callee.walk([&](func::ReturnOp exit) {
      unite(exit.getOperands(), call.getResults());
    });
  });

  llvm::MapVector<Value, SmallVector<Value>> byLeader;
  auto add = [&](ValueRange values) {
    for (Value value : llvm::make_filter_range(values, isBuffer))
      byLeader[classes.getOrInsertLeaderValue(value)].push_back(value);
  };
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getName().getDialectNamespace() == "gpu" && op->getNumRegions() > 0)
      return WalkResult::skip();
    add(op->getResults());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        add(block.getArguments());
    return WalkResult::advance();
  });
  return llvm::to_vector(llvm::make_second_range(byLeader));
}

bool ccv::isHostAllocation(Value buffer) {
  return isa_and_present<memref::AllocOp, memref::AllocaOp,
                         memref::GetGlobalOp>(buffer.getDefiningOp());
}

Operation *ccv::getEnclosingKernel(Operation *op) {
  Operation *outermost = nullptr;
  for (; op; op = op->getParentOp())
    if (isa<StatefulOp, linalg::LinalgOp>(op))
      outermost = op;
  return outermost;
}
