//===- CutChains.cpp - Short chains of updates in place -------------------===//
//
// A tensor that each layer updates, such as the stack of all states, is a chain
// of versions that share a buffer. One-shot bufferization compares each read of
// any version with each write, and does so again for each op. Here a long chain
// hands its buffer to a new tensor now and then. The analysis sees to it that
// nothing else needs the buffer, and then forgets the versions before.
//
//===----------------------------------------------------------------------===//

#include "PrepareTensors.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::bufferization;

static constexpr int64_t maxChainLength = 8;

/// Whether an op beside its definition goes on to update `tensor`. Else to hand
/// over its buffer, which counts as a write, could cost a copy.
static bool isUpdatedAgain(Value tensor) {
  return llvm::any_of(tensor.getUses(), [&](OpOperand &use) {
    auto user = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
    return user && user.isDpsInit(&use) &&
           user->getBlock() == tensor.getParentBlock();
  });
}

static void cutAt(Value tensor, const BufferizationOptions &options) {
  FailureOr<BufferLikeType> type =
      getBufferType(tensor, options, BufferizationState());
  if (failed(type))
    return;
  ImplicitLocOpBuilder b(tensor.getLoc(), tensor.getContext());
  b.setInsertionPointAfterValue(tensor);
  auto buffer = ToBufferOp::create(b, *type, tensor);
  tensor.replaceAllUsesExcept(ToTensorOp::create(b, tensor.getType(), buffer,
                                                 /*restrict=*/true,
                                                 /*writable=*/true),
                              buffer);
}

void ccv::cutChains(ModuleOp module, const BufferizationOptions &options) {
  DenseMap<Value, int64_t> lengths;
  module.walk([&](DestinationStyleOpInterface op) {
    // A loop's body has to yield the buffers that it was given.
    if (!isa<FunctionOpInterface>(op->getParentOp()))
      return;
    for (OpResult result : op->getResults()) {
      int64_t length = lengths.lookup(op.getTiedOpOperand(result)->get()) + 1;
      if (length >= maxChainLength && isUpdatedAgain(result))
        cutAt(result, options);
      else
        lengths[result] = length;
    }
  });
}
