//===- ChooseSchedule.cpp - Choose a CPU schedule -------------------------===//

#include "ExpandGradient.h"
#include "Plan.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Emit/Arithmetic.h"
#include "ccv/Kernel/CPU/Passes.h"
#include "ccv/Kernel/CPU/Schedule.h"
#include "ccv/Kernel/TileEmitter.h"

namespace ccv {
#define GEN_PASS_DEF_CHOOSECPUSCHEDULEPASS
#include "ccv/Kernel/CPU/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// With few taps, a wider block would only leave threads idle in decode.
static constexpr int64_t maxChannelBlock = 4096;
/// Narrower strips read memory badly, and wider ones fall out of the cache.
static constexpr int64_t maxStripChannels = 64;

/// A wider state would leave no room for a block of useful size.
static constexpr int64_t maxWindowWidth = 256;

/// Beyond this, to gather a few of a slot's samples beats transposing them all.
static constexpr int64_t maxWholeSlotWidth = 24;
/// More taps keep the core busy by themselves, and need the registers.
static constexpr int64_t maxPipelinedTaps = 7;
static constexpr int64_t maxNarrowTaps = 9;

/// A smaller output is still in the cache when the next op reads it.
static constexpr int64_t streamOutputKiB = 32 << 10, neverKiB = 1 << 30;

/// Tensors bufferize to the identity layout.
static bool hasAdjacentChannels(Value tokens) {
  auto type = tokens ? dyn_cast<MemRefType>(tokens.getType()) : MemRefType();
  return !type || type.isLastDimUnitStride();
}

/// Returns how many operands have an element for each token and channel.
static int64_t countStreams(StatefulOp op) {
  return llvm::count_if(op->getOpOperands(), [&](OpOperand &use) {
    return op.getDims(use) == getDims(Operand::Input, op.isStacked());
  });
}

/// More rows share more samples and weights.
static int64_t chooseRows(StatefulOp op, const CPUTarget &target) {
  // AVX-512 has twice the registers.
  if (op.getNumTaps() > maxPipelinedTaps ||
      (target.hasAVX512 && !op.hasFusion()))
    return 4;
  // With SiLU, tiles wait in registers, and four of those are enough.
  if (op.getActivationKind() == Activation::SiLU)
    return 2;
  // Rows are often a multiple of 4 KiB apart, and then share a set of the
  // cache, which has eight ways.
  return countStreams(op) > 3 ? 2 : 3;
}

static CPUScheduleAttr chooseColumns(StatefulOp op, const CPUTarget &target,
                                     int64_t scratchBytes, bool alongTime) {
  // Each of d phases of an item stages a history of its own.
  int64_t tokenTile = std::clamp<int64_t>(128 * op.getDilation(), 512, 1 << 20);
  // Where decode takes whole rows of a state, only its sequences can be shared
  // among threads. Else they share the packed weights of a strip.
  Type state = op.getArray(getOldState(op.getKind())).getType();
  int64_t sequenceCost = hasSamplesInnermost(state)
                             ? 16
                             : std::min<int64_t>(4 * op.getNumTaps(), 512);
  // Twelve sums, two weights and two samples fill the registers of AVX2.
  auto create = [&](int64_t lanes, int64_t stripTiles) {
    return CPUScheduleAttr::get(
        op.getContext(), tokenTile, /*channel_block=*/1024,
        /*rows=*/12, lanes, /*unroll_taps=*/false, /*window=*/false,
        target.hasFMA, alongTime, /*stages=*/1, /*narrow_lanes=*/lanes,
        /*masks=*/false, /*streams=*/false, /*whole_slots=*/false, sequenceCost,
        /*decode_width=*/0, stripTiles, streamOutputKiB);
  };
  int64_t lanes = 2 * target.vectorBits / 32, tiles = maxStripChannels / lanes;
  // Along time each channel is a stream, and they may all share a set of the
  // cache. So a strip is as few as a transposition takes.
  if (alongTime) {
    lanes = target.vectorBits / op.getDataType().getIntOrFloatBitWidth();
    tiles = 1;
  }
  while (lanes > 1 &&
         countScratchBytes(op, create(lanes, tiles)) > scratchBytes)
    (tiles > 1 ? tiles : lanes) /= 2;
  return create(lanes, tiles);
}

static CPUScheduleAttr chooseSchedule(StatefulOp op, const CPUTarget &target,
                                      int64_t scratchBytes) {
  bool alongChannels =
      hasAdjacentChannels(op.getArray(getTokens(op.getKind()))) &&
      hasAdjacentChannels(op.getArray(Operand::Output));
  bool alongTime = op.hasAdjacentTokens(Operand::Input) &&
                   op.hasAdjacentTokens(Operand::Output);

  int64_t taps = op.getNumTaps();
  bool isLong = taps > maxUnrolledTaps;
  if (isLong && allowsColumns(op))
    return chooseColumns(op, target, scratchBytes, alongTime);

  int64_t lanes = alongChannels ? 2 * target.vectorBits / 32 : 8;
  // Rows that must be gathered are bound by their loads.
  int64_t rows = taps <= 4 ? 4 : 1;
  if (alongChannels)
    rows = chooseRows(op, target);
  int64_t stages = alongTime || taps <= maxPipelinedTaps ? 4 : 1;
  // With four rows, a fourth stage would spill.
  if (alongChannels && rows == 4)
    stages = std::min<int64_t>(stages, 3);
  bool window = op.getHistorySize() <= maxWindowWidth;
  Type state = op.getArray(getOldState(op.getKind())).getType();
  bool wholeSlots = op.getArray(Operand::StatePool) &&
                    hasSamplesInnermost(state) &&
                    op.getStateWidth().value_or(INT64_MAX) <= maxWholeSlotWidth;

  // Rows of the state may all share a set of the cache too.
  int64_t decodeWidth = hasSamplesInnermost(state) ? maxWholeSlotWidth : 8;

  // An item should take tens of microseconds.
  int64_t tokenTile = op.getActivationKind() == Activation::SiLU ? 64 : 128;
  if (alongTime)
    tokenTile = 2048;
  // With more taps, narrow tiles would take too long to compile.
  bool narrows = alongChannels &&
                 taps <= (op.hasFusion() ? maxNarrowTaps / 2 : maxNarrowTaps);
  bool masks = narrows && target.hasAVX512;
  int64_t narrowLanes = masks ? 16 : 8;
  bool unrolls =
      !isLong && (alongChannels || !window || taps <= maxUnrolledTaps / 2);
  bool streams =
      alongChannels && target.streamsWell && op.getDataType().isF32();
  // Zen 3 loses a fifth to such stores in a loop that is bound by SiLU, or by
  // deltas that its channels share.
  bool stallsOnStreams =
      target.name == "znver3" && (op.getActivationKind() == Activation::SiLU ||
                                  op.getContractAttributes().groupSize > 1);
  auto create = [&](int64_t channelBlock) {
    return CPUScheduleAttr::get(
        op.getContext(), tokenTile, channelBlock, rows, lanes, unrolls, window,
        target.hasFMA, alongTime, stages, narrows ? narrowLanes : lanes, masks,
        streams, wholeSlots,
        /*sequence_cost=*/1, decodeWidth,
        /*strip_tiles=*/1,
        streams && stallsOnStreams ? neverKiB : streamOutputKiB);
  };
  // Long rows stream best, so a block is as wide as the stack allows.
  int64_t block = alongTime ? 64 : maxChannelBlock;
  while (block > lanes && countScratchBytes(op, create(block)) > scratchBytes)
    block /= 2;
  while (isLong && lanes > 1 &&
         countScratchBytes(op, create(block)) > scratchBytes)
    block = lanes /= 2;
  return create(block);
}

Attribute ccv::chooseCPUSchedule(StatefulOp op, const CPUTarget &target,
                                 int64_t scratchKiB) {
  if (op.isGradient())
    return chooseGradientSchedule(op, target, scratchKiB * 1024);
  return chooseSchedule(op, target, scratchKiB * 1024);
}

std::optional<int64_t> ccv::countScratchBytes(StatefulOp op,
                                              Attribute schedule) {
  if (auto backward = dyn_cast_if_present<CPUGradientScheduleAttr>(schedule);
      backward && op.isGradient())
    return countGradientBytes(op, backward);
  auto forward = dyn_cast_if_present<CPUScheduleAttr>(schedule);
  if (!forward || op.isGradient())
    return std::nullopt;
  // A row of scratch has a spare tile.
  Staging staging(op, forward);
  return staging.bytesPerChannel *
         (staging.stagedChannels + forward.getLanes());
}

StringRef ccv::findMisfit(StatefulOp op, Attribute schedule,
                          const CPUTarget &target, int64_t scratchKiB) {
  std::optional<int64_t> bytes = countScratchBytes(op, schedule);
  if (!bytes)
    return "it is for another kind of kernel";
  bool fma = op.isGradient() ? cast<CPUGradientScheduleAttr>(schedule).getFma()
                             : cast<CPUScheduleAttr>(schedule).getFma();
  if (fma != target.hasFMA)
    return "its `fma` would change results";
  // With the most taps, even the default may be over a small budget.
  if (*bytes > scratchKiB * 1024 &&
      bytes > countScratchBytes(op, chooseCPUSchedule(op, target, scratchKiB)))
    return "it would take too much of the stack";
  return {};
}

namespace {
struct ChooseCPUSchedulePass
    : ccv::impl::ChooseCPUSchedulePassBase<ChooseCPUSchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<CPUTarget> target =
        CPUTarget::getOrEmitError(cpu, getOperation());
    if (!target) {
      signalPassFailure();
      return;
    }
    getOperation()->walk([&](StatefulOp op) {
      if (!op->hasAttr(CCVDialect::scheduleAttrName))
        op->setAttr(CCVDialect::scheduleAttrName,
                    chooseCPUSchedule(op, *target, scratchKiB));
    });
  }
};

} // namespace
