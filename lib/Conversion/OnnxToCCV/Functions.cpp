//===- Functions.cpp - What surrounds the imported nodes ------------------===//

#include "Functions.h"
#include "Constants.h"
#include "Node.h"
#include "Torch.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"

using namespace ccv;
using namespace mlir;

void ccv::convertReturn(func::FuncOp function) {
  SmallVector<Operation *> left;
  function.walk([&](Operation *op) {
    if (op->getName().getDialectNamespace() == "onnx")
      left.push_back(op);
  });
  if (left.size() != 1 || left[0]->getName().getStringRef() != "onnx.Return")
    return;
  Operation *op = left[0];
  ArrayRef<Type> types = function.getResultTypes();
  if (!llvm::all_of_zip(op->getOperandTypes(), types, [](Type from, Type to) {
        return from == to || tensor::CastOp::areCastCompatible(from, to);
      }))
    return;
  LocBuilder b(op->getLoc(), op);
  SmallVector<Value> results(op->getOperands());
  for (auto [result, type] : llvm::zip_equal(results, types))
    if (result.getType() != type)
      result = tensor::CastOp::create(b, type, result);
  func::ReturnOp::create(b, results);
  op->erase();
}

/// Gives a function builtin tensors, and its body casts from and to torch's.
static void convertSignature(func::FuncOp function) {
  auto getTensorType = [](Value value) {
    return dyn_cast_if_present<TensorType>(convertTorchType(value.getType()));
  };
  auto exit = dyn_cast<func::ReturnOp>(function.front().back());
  if (!exit || !function.getBody().hasOneBlock())
    return;
  auto b = LocBuilder::atBlockBegin(function.getLoc(), &function.front());
  for (Value argument : function.getArguments())
    if (Type type = getTensorType(argument)) {
      Value old = buildToTorch(b, argument, argument.getType());
      argument.replaceAllUsesExcept(old, old.getDefiningOp());
      argument.setType(type);
    }
  b.setInsertionPoint(exit);
  for (OpOperand &result : exit->getOpOperands())
    if (getTensorType(result.get()))
      result.set(buildFromTorch(b, result.get()));
  function.setType(b.getFunctionType(function.front().getArgumentTypes(),
                                     exit.getOperandTypes()));
}

void ccv::makeStandalone(func::FuncOp function) {
  if (function.isExternal())
    return;
  auto isCalled = [&](func::CallOp call) {
    return call.getCallee() == function.getName() ? WalkResult::interrupt()
                                                  : WalkResult::advance();
  };
  if (llvm::any_of(llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes()),
                   convertTorchType) &&
      !function->getParentOp()->walk(isCalled).wasInterrupted())
    convertSignature(function);

  function.walk([](Operation *op) {
    LocBuilder b(op->getLoc(), op);
    if (TypedAttr elements = op->getNumResults() == 1
                                 ? findElements(op->getResult(0))
                                 : nullptr) {
      Value tensor = arith::ConstantOp::create(b, elements);
      Type type = op->getResult(0).getType();
      op->getResult(0).replaceAllUsesWith(
          type == tensor.getType() ? tensor : buildToTorch(b, tensor, type));
    } else if (isOpNamed(op, toBuiltinName)) {
      if (Operation *cast = op->getOperand(0).getDefiningOp();
          isOpNamed(cast, fromBuiltinName))
        op->replaceAllUsesWith(cast->getOperands());
    }
  });
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->use_empty() &&
        (isForeignConstant(op) || isOpNamed(op, toBuiltinName) ||
         isOpNamed(op, fromBuiltinName)))
      op->erase();
  });
}
