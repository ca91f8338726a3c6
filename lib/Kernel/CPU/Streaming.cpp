//===- Streaming.cpp - Stores past the caches -----------------------------===//

#include "Streaming.h"
#include "ccv/Kernel/Storage.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace ccv;
using namespace mlir;

/// `canStream` and `rows` are of an operand with C elements in a row.
static void withStreamed(WorkItem &item, function_ref<Value()> canStream,
                         Index rows, int64_t leastKiB,
                         function_ref<void(bool)> emit) {
  LocBuilder &b = item.b;
  constexpr int64_t perLine = cacheLineBytes / sizeof(float);
  if (!item.plan.schedule.getStreams() || !item.op.getDataType().isF32() ||
      item.plan.isNarrow || item.plan.getTransposeLanes() % perLine != 0) {
    emit(false);
    return;
  }
  Index channels = item.operands.getNumChannels();
  Value isLarge = isAtMost(b, leastKiB << 10, rows * channels * sizeof(float));
  buildIf(
      b,
      allOf(b,
            {isLarge, isEqual(b, channels % item.plan.lanes, 0), canStream()}),
      [&] {
        emit(true);
        // Such stores are not ordered with the ones that end the work item.
        LLVM::FenceOp::create(b, LLVM::AtomicOrdering::seq_cst);
      },
      [&] { emit(false); });
}

void ccv::withOutputStreamed(WorkItem &item, function_ref<void(bool)> emit) {
  auto canStream = [&] {
    return item.op.getConsumer() ? getBool(item.b, false)
                                 : item.operands.buildCanStreamOutput();
  };
  withStreamed(item, canStream, item.operands.getNumTokens(),
               item.plan.schedule.getStreamOutputKib(), emit);
}

void ccv::withStateStreamed(WorkItem &item, function_ref<void(bool)> emit) {
  const KernelOperands &operands = item.operands;
  withStreamed(
      item, [&] { return operands.buildCanStreamState(); },
      operands.getNumSequences() * operands.getStateWidth(),
      item.plan.schedule.getStreamStateKib(), emit);
}

Value ccv::markStreamed(Value tile) {
  tile.getDefiningOp()->setAttr(CCVDialect::streamedAttrName,
                                UnitAttr::get(tile.getContext()));
  return tile;
}
