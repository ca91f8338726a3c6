//===- InlineHelpers.cpp - See into small functions -----------------------===//

#include "InlineHelpers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace ccv;
using namespace mlir;

/// Counts the ops off `budget`, which also ends a recursion.
static bool isHelper(func::FuncOp function, SymbolTable &symbols, int &budget) {
  if (!function || !function.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(function.front().back()))
    return false;
  return llvm::all_of(
      function.front().without_terminator(), [&](Operation &op) {
        if (--budget < 0)
          return false;
        if (auto call = dyn_cast<func::CallOp>(op))
          return isHelper(symbols.lookup<func::FuncOp>(call.getCallee()),
                          symbols, budget);
        if (auto structured = dyn_cast<linalg::LinalgOp>(op))
          return structured.hasPureTensorSemantics() &&
                 structured.getNumReductionLoops() == 0;
        return isa_and_present<arith::ArithDialect, math::MathDialect,
                               tensor::TensorDialect>(op.getDialect());
      });
}

bool raising::callsHelper(Operation *op, SymbolTable &symbols) {
  auto call = dyn_cast<func::CallOp>(op);
  int budget = 64;
  return call &&
         llvm::any_of(call.getResultTypes(), llvm::IsaPred<TensorType>) &&
         isHelper(symbols.lookup<func::FuncOp>(call.getCallee()), symbols,
                  budget);
}

SetVector<Operation *> raising::inlineHelpers(Region &body,
                                              SymbolTable &symbols) {
  SmallVector<func::CallOp> calls;
  body.walk([&](func::CallOp call) {
    if (callsHelper(call, symbols))
      calls.push_back(call);
  });
  SetVector<Operation *> helpers;
  while (!calls.empty()) {
    func::CallOp call = calls.pop_back_val();
    auto helper = symbols.lookup<func::FuncOp>(call.getCallee());
    helpers.insert(helper);
    OpBuilder b(call);
    IRMapping mapping;
    mapping.map(helper.getArguments(), call.getOperands());
    for (Operation &op : helper.front().without_terminator())
      if (auto nested = dyn_cast<func::CallOp>(b.clone(op, mapping)))
        calls.push_back(nested);
    for (auto [result, returned] : llvm::zip_equal(
             call.getResults(), helper.front().back().getOperands()))
      result.replaceAllUsesWith(mapping.lookup(returned));
    call.erase();
  }
  return helpers;
}
