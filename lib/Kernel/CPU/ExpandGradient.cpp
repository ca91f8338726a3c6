//===- ExpandGradient.cpp - A gradient's work items -----------------------===//

#include "ExpandGradient.h"
#include "Plan.h"
#include "ccv/Contract/GradientScratch.h"
#include "ccv/Kernel/CPU/WorkLoop.h"
#include "ccv/Kernel/GradientEmitter.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace ccv;
using namespace mlir;

/// Long rows stream best, so a block is as wide as this much stack allows.
static constexpr int64_t maxScratchBytes = 96 << 10;

CPUGradientScheduleAttr ccv::chooseGradientSchedule(StatefulOp op,
                                                    const CPUTarget &target,
                                                    int64_t scratchBytes) {
  int64_t taps = op.getNumTaps();
  int64_t lanes = taps > 128 ? 4 : 2 * target.vectorBits / 32;
  // There are about 3K rows of the block with a spare tile, and 3K of one tile.
  int64_t fitting = std::max(
      (std::min(scratchBytes, maxScratchBytes) / (3 * taps * 4)) - (2 * lanes),
      lanes);
  // With unit token stride, each channel is a stream of its own.
  auto input = dyn_cast<MemRefType>(op.getArray(Operand::Input).getType());
  int64_t widest = !input || input.isLastDimUnitStride() ? 2048 : lanes;
  int64_t block =
      std::clamp<int64_t>(llvm::bit_floor<uint64_t>(fitting), lanes, widest);
  return CPUGradientScheduleAttr::get(op.getContext(), block, /*rows=*/4, lanes,
                                      target.hasFMA);
}

void ccv::expandGradient(LocBuilder &b, StatefulOp op,
                         CPUGradientScheduleAttr schedule,
                         const CPUTarget &target, Batch::Trust trust) {
  Batch sizes(b, op, trust);
  int64_t block = schedule.getChannelBlock();
  auto forEachItem = [&](Index count,
                         function_ref<void(GradientEmitter &, Index)> emit) {
    buildWorkItems(
        b, count * ceilDiv(sizes.getNumChannels(), block), [&](Index item) {
          KernelOperands batch(b, op, trust);
          // Channel blocks vary fastest, so that items in order
          // stream whole rows.
          Index numBlocks = ceilDiv(batch.getNumChannels(), block);
          Index first = item % numBlocks * block;
          GradientEmitter emitter(
              b, b.getInsertionBlock(), batch,
              {op, /*unrollTaps=*/true, schedule.getFma(), chooseSiLU(target)},
              {schedule.getRows(), schedule.getLanes(), block,
               /*hasStack=*/true},
              {first, min(batch.getNumChannels() - first, block)});
          emit(emitter, item / numBlocks);
        });
  };
  forEachItem(
      GradientEmitter::getPositions(sizes).numTiles,
      [](GradientEmitter &emitter, Index tile) { emitter.emitTile(tile); });
  // An item has all rows, since those of a channel share a cache line.
  if (sumsOverTokens(op.getPresence()))
    forEachItem(1, [&](GradientEmitter &emitter, Index) {
      buildFor(b, 0, op.getNumTaps() + 1, 1,
               [&](Index row) { emitter.emitTotal(row); });
    });
}
