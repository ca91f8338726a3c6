//===- Effects.cpp - What keeps ops in their order ------------------------===//

#include "ccv/Emit/Effects.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;

bool ccv::hasWriteBetween(Operation *first, Operation *second) {
  if (second->isBeforeInBlock(first))
    std::swap(first, second);
  auto findWrite = [](Operation *op) {
    bool writes =
        llvm::any_of(op->getOperandTypes(), llvm::IsaPred<BaseMemRefType>) &&
        mightHaveEffect<MemoryEffects::Write>(op);
    return writes ? WalkResult::interrupt() : WalkResult::advance();
  };
  return std::any_of(
      first->getIterator(), second->getIterator(),
      [&](Operation &op) { return op.walk(findWrite).wasInterrupted(); });
}
