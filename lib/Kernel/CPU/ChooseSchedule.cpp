//===- ChooseSchedule.cpp - Choose a CPU schedule -------------------------===//

#include "ExpandGradient.h"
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
/// A wider state would leave no room for a block of useful size.
static constexpr int64_t maxWindowWidth = 256;

/// Beyond this, to gather a few of a slot's samples beats transposing them all.
static constexpr int64_t maxWholeSlotWidth = 24;
/// More taps keep the core busy by themselves, and need the registers.
static constexpr int64_t maxPipelinedTaps = 7;
static constexpr int64_t maxNarrowTaps = 9;

/// Tensors bufferize to the identity layout.
static bool hasUnitStride(Value tokens, bool alongTime) {
  auto type = tokens ? dyn_cast<MemRefType>(tokens.getType()) : MemRefType();
  if (!type)
    return !alongTime;
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  return (alongTime ? strides.front() : strides.back()) == 1;
}

/// Returns how many operands have an element for each token and channel.
static int64_t countStreams(StatefulOp op) {
  return llvm::count_if(op->getOpOperands(), [&](OpOperand &use) {
    return op.getDims(use) == getDims(Operand::Input);
  });
}

/// More rows share more samples and weights.
static int64_t chooseRows(StatefulOp op) {
  if (op.getNumTaps() > maxPipelinedTaps)
    return 4;
  // With SiLU, tiles wait in registers, and four of those are enough.
  if (op.getActivationKind() == Activation::SiLU)
    return 2;
  // Rows are often a multiple of 4 KiB apart, and then share a set of the
  // cache, which has eight ways.
  return countStreams(op) > 3 ? 2 : 3;
}

/// Returns the stack that a work item's rows take for each of its channels.
static int64_t countBytesPerChannel(StatefulOp op, int64_t windowWidth,
                                    bool unrollsTaps) {
  int64_t taps = op.getNumTaps();
  int64_t floats = taps + (op.getArray(Operand::Bias) ? 1 : 0);
  if ((op.getProducer() || op.hasWidePool()) && unrollsTaps)
    floats += taps - 1;
  // Decode with a wider state has a row for its tokens.
  int64_t samples = windowWidth + (windowWidth > 4 ? 1 : 0);
  return (floats * 4) +
         (samples * op.getStateType().getIntOrFloatBitWidth() / 8);
}

static CPUScheduleAttr chooseSchedule(StatefulOp op, const CPUTarget &target,
                                      int64_t scratchBytes) {
  auto haveUnitStride = [&](bool alongTime) {
    return hasUnitStride(op.getArray(getTokens(op.getKind())), alongTime) &&
           hasUnitStride(op.getArray(Operand::Output), alongTime);
  };
  bool alongChannels = haveUnitStride(/*alongTime=*/false);
  bool alongTime = !alongChannels && haveUnitStride(/*alongTime=*/true);

  int64_t taps = op.getNumTaps();
  int64_t lanes = alongChannels ? 2 * target.vectorBits / 32 : 8;
  // Rows that must be gathered are bound by their loads.
  int64_t rows = taps <= 4 ? 4 : 1;
  if (alongChannels)
    rows = chooseRows(op);
  if (taps > 64)
    lanes = std::min<int64_t>(lanes, 8);

  bool wholeSlots =
      op.hasCursor() &&
      hasSamplesInnermost(op.getArray(Operand::StatePool).getType()) &&
      op.getStateWidth().value_or(INT64_MAX) <= maxWholeSlotWidth;
  std::optional<int64_t> width = getWindowWidth(op, wholeSlots);
  bool window = width && *width <= maxWindowWidth && taps <= 64;
  int64_t bytesPerChannel =
      countBytesPerChannel(op, window ? *width : 0, taps <= maxUnrolledTaps);
  // Long rows stream best, so a block is as wide as the stack allows. A row of
  // scratch has a spare tile.
  int64_t fitting = std::max((scratchBytes / bytesPerChannel) - lanes, lanes);
  int64_t channelBlock = std::min<int64_t>(llvm::bit_floor<uint64_t>(fitting),
                                           alongTime ? 64 : maxChannelBlock);

  // An item should take tens of microseconds.
  int64_t tokenTile = op.getActivationKind() == Activation::SiLU ? 64 : 128;
  if (alongTime)
    tokenTile = 2048;
  // With more taps, narrow tiles would take too long to compile.
  bool narrows = alongChannels &&
                 taps <= (op.hasFusion() ? maxNarrowTaps / 2 : maxNarrowTaps);
  bool masks = narrows && target.hasAVX512;
  int64_t narrowLanes = masks ? 16 : 8;
  if (!narrows)
    narrowLanes = lanes;
  return CPUScheduleAttr::get(
      op.getContext(),
      /*token_tile=*/tokenTile, channelBlock, rows, lanes,
      /*unroll_taps=*/taps <=
          (alongChannels ? maxUnrolledTaps : maxUnrolledTaps / 2),
      window, target.hasFMA, alongTime,
      /*stages=*/alongTime || taps <= maxPipelinedTaps ? 4 : 1, narrowLanes,
      masks,
      /*streams=*/alongChannels && target.streamsWell &&
          op.getDataType().isF32(),
      wholeSlots);
}

Attribute ccv::chooseCPUSchedule(StatefulOp op, const CPUTarget &target,
                                 int64_t scratchKiB) {
  if (op.isGradient())
    return chooseGradientSchedule(op, target, scratchKiB * 1024);
  return chooseSchedule(op, target, scratchKiB * 1024);
}

namespace {
/// What the two kinds of schedule have in common.
struct Footprint {
  int64_t bytesPerChannel, block, lanes;
  bool fma;
};
} // namespace

/// Returns nothing unless `given` is a CPU's schedule for an op of this kind.
static std::optional<Footprint> getFootprint(StatefulOp op, Attribute given) {
  if (auto schedule = dyn_cast_if_present<CPUGradientScheduleAttr>(given);
      schedule && op.isGradient())
    return Footprint{3 * op.getNumTaps() * 4, schedule.getChannelBlock(),
                     schedule.getLanes(), schedule.getFma()};
  auto schedule = dyn_cast_if_present<CPUScheduleAttr>(given);
  if (!schedule || op.isGradient())
    return std::nullopt;
  bool wholeSlots = schedule.getWholeSlots() && op.getStateWidth();
  int64_t width =
      schedule.getWindow() ? getWindowWidth(op, wholeSlots).value_or(0) : 0;
  return Footprint{countBytesPerChannel(op, width, schedule.getUnrollTaps()),
                   schedule.getChannelBlock(), schedule.getLanes(),
                   schedule.getFma()};
}

std::optional<int64_t> ccv::countScratchBytes(StatefulOp op,
                                              Attribute schedule) {
  std::optional<Footprint> own = getFootprint(op, schedule);
  if (!own)
    return std::nullopt;
  return own->bytesPerChannel * (own->block + own->lanes);
}

StringRef ccv::findMisfit(StatefulOp op, Attribute schedule,
                          const CPUTarget &target, int64_t scratchKiB) {
  std::optional<Footprint> own = getFootprint(op, schedule);
  if (!own)
    return "it is for another kind of kernel";
  if (own->fma != target.hasFMA)
    return "its `fma` would change results";
  // A block of one tile is the least that there is.
  if (own->block > own->lanes &&
      countScratchBytes(op, schedule) > scratchKiB * 1024)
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
