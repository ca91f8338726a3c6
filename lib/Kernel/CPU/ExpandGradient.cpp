//===- ExpandGradient.cpp - A gradient's work items -----------------------===//

#include "ExpandGradient.h"
#include "../Gradient/StripEmitter.h"
#include "Plan.h"
#include "ccv/Contract/GradientScratch.h"
#include "ccv/Kernel/CPU/WorkLoop.h"
#include "ccv/Kernel/GradientEmitter.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace ccv;
using namespace mlir;

/// Long rows stream best, so a block is as wide as this much stack allows.
static constexpr int64_t maxScratchBytes = 96 << 10;

/// What a strip leaves of that, for its spare rows and for spills.
static constexpr int64_t spillBytes = 6 << 10;
/// With fewer rows, too much of a run is the steps before it.
static constexpr int64_t minStripRows = 512;
/// With more, a strip's passes are as fast with a loop over the taps.
static constexpr int64_t maxUnrolledStripTaps = 8;
/// An item of strips has tiles for this many, so that each channel streams.
static constexpr int64_t stripItemTokens = 2048;

/// Whether a token's channels are not next to each other.
static bool isScattered(StatefulOp op, Operand operand) {
  Value array = op.getArray(operand);
  auto type = array ? dyn_cast<MemRefType>(array.getType()) : MemRefType();
  // Tensors bufferize to the identity layout.
  if (!type || type.isLastDimUnitStride())
    return false;
  // The gradient of a sum has strides of 0, and is as good as in a cache.
  return operand != Operand::OutputGrad || op.hasAdjacentTokens(operand);
}

/// Bands stream best, but need few taps and whole rows of channels.
static bool goesByStrips(StatefulOp op) {
  return op.getNumTaps() > maxLocalGradientTaps ||
         isScattered(op, Operand::Input) ||
         isScattered(op, Operand::OutputGrad) ||
         isScattered(op, Operand::InputGrad);
}

static int64_t chooseBlock(int64_t taps, int64_t lanes, int64_t bytes,
                           int64_t widest) {
  // There are about 3K rows of the block with a spare tile, and 3K of one tile.
  int64_t fitting = std::max((bytes / (3 * taps * 4)) - (2 * lanes), lanes);
  return std::clamp<int64_t>(llvm::bit_floor<uint64_t>(fitting), lanes, widest);
}

CPUGradientScheduleAttr ccv::chooseGradientSchedule(StatefulOp op,
                                                    const CPUTarget &target,
                                                    int64_t scratchBytes) {
  int64_t taps = op.getNumTaps(), perRegister = target.vectorBits / 32;
  int64_t bytes = std::min(scratchBytes, maxScratchBytes);
  int64_t lanes = 2 * perRegister;
  if (!goesByStrips(op)) {
    // Rows often share a set of the cache, which slows a light kernel.
    bool isLight = taps <= 4 && op.getActivationKind() == Activation::None;
    return CPUGradientScheduleAttr::get(
        op.getContext(), chooseBlock(taps, lanes, bytes, /*widest=*/2048),
        /*rows=*/isLight ? 3 : 4, lanes, target.hasFMA);
  }

  int64_t stripBytes = std::max<int64_t>(bytes - spillBytes, 1024);
  // Of a strip's rows, 5K are not a run's own steps.
  while (lanes > 4 && 8 * taps * lanes * 4 > stripBytes)
    lanes /= 2;
  // Twelve registers of sums keep both multipliers busy.
  int64_t rows = taps <= 4 ? 4 : 12 / llvm::divideCeil(lanes, perRegister);
  int64_t widest = 64;
  if (!isScattered(op, Operand::Input)) {
    // Each step may have pages of its own. The strips of a block share those,
    // if a run is short enough for the TLB.
    widest = 256;
    stripBytes =
        std::min(stripBytes, std::max(minStripRows, 14 * taps) * lanes * 4);
  }
  return CPUGradientScheduleAttr::get(
      op.getContext(), chooseBlock(taps, lanes, bytes, widest), rows, lanes,
      target.hasFMA, /*strip_kib=*/stripBytes / 1024);
}

int64_t ccv::countGradientBytes(StatefulOp op,
                                CPUGradientScheduleAttr schedule) {
  int64_t taps = op.getNumTaps(), lanes = schedule.getLanes();
  if (goesByStrips(op))
    return std::max(schedule.getStripKib() << 10, 6 * taps * lanes * 4);
  return 3 * taps * 4 * (schedule.getChannelBlock() + lanes);
}

void ccv::expandGradient(LocBuilder &b, StatefulOp op,
                         CPUGradientScheduleAttr schedule,
                         const CPUTarget &target, Batch::Trust trust) {
  Batch sizes(b, op, trust);
  int64_t taps = op.getNumTaps(), block = schedule.getChannelBlock();
  int64_t rows = schedule.getRows(), lanes = schedule.getLanes();
  Arithmetic arithmetic(op, /*unrollTaps=*/taps <= maxUnrolledStripTaps,
                        schedule.getFma(), chooseSiLU(target));
  using ItemFn = function_ref<void(const KernelOperands &, Span, Index)>;
  auto forEachItem = [&](Index count, ItemFn emit) {
    buildWorkItems(
        b, count * ceilDiv(sizes.getNumChannels(), block), [&](Index item) {
          KernelOperands batch(b, op, trust);
          // Channel blocks vary fastest, so that items in order
          // stream whole rows.
          Index numBlocks = ceilDiv(batch.getNumChannels(), block);
          Index first = item % numBlocks * block;
          emit(batch, {first, min(batch.getNumChannels() - first, block)},
               item / numBlocks);
        });
  };
  auto createEmitter = [&](const KernelOperands &batch, Span channels) {
    return GradientEmitter(b, b.getInsertionBlock(), batch, arithmetic,
                           {rows, lanes, block}, channels);
  };

  Index numTiles = GradientEmitter::getPositions(sizes).numTiles;
  if (goesByStrips(op)) {
    int64_t perItem =
        llvm::divideCeil(stripItemTokens, getGradientTileSize(taps));
    forEachItem(ceilDiv(numTiles, perItem), [&](const KernelOperands &batch,
                                                Span channels, Index number) {
      Index end = min((number + 1) * perItem,
                      GradientEmitter::getPositions(batch).numTiles);
      StripEmitter emitter(b, b.getInsertionBlock(), batch, arithmetic,
                           {rows, lanes, schedule.getStripKib() << 10},
                           channels);
      buildFor(b, number * perItem, end, 1,
               [&](Index tile) { emitter.emitTile(tile); });
    });
  } else {
    forEachItem(numTiles,
                [&](const KernelOperands &batch, Span channels, Index tile) {
                  createEmitter(batch, channels).emitTile(tile);
                });
  }
  // An item has all rows, since those of a channel share a cache line.
  if (sumsOverTokens(op.getPresence()))
    forEachItem(1, [&](const KernelOperands &batch, Span channels, Index) {
      GradientEmitter emitter = createEmitter(batch, channels);
      Index count = GradientEmitter::getPositions(batch).numTiles;
      buildFor(b, 0, taps + 1, 1,
               [&](Index row) { emitter.emitTotal(row, count); });
    });
}
