//===- ChooseSchedule.cpp - Choose a CUDA schedule ------------------------===//

#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Kernel/CUDA/Passes.h"
#include "ccv/Kernel/CUDA/Schedule.h"
#include "ccv/Kernel/TileEmitter.h"
#include "ccv/Support/Errors.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Config/Targets.h"

namespace ccv {
#define GEN_PASS_DEF_CHOOSECUDASCHEDULEPASS
#include "ccv/Kernel/CUDA/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

static constexpr int64_t maxWindowTaps = 16;
static constexpr int64_t maxWindowWidth = 32;
/// A window holds every delta of its tokens.
static constexpr int64_t maxWindowDeltas = 64;
/// To find a row in registers takes a select for each of the others.
static constexpr int64_t maxWholeSlotWidth = 8;
static constexpr int64_t defaultHead = 4;

namespace {

/// The choices that the rest of a schedule follows from.
struct Shape {
  int64_t lanes, rows = 8, threads = 128, warps = 8;
};

} // namespace

static bool fitsWindow(StatefulOp op) {
  int64_t width = getWindowWidth(op, /*wholeSlot=*/false).value_or(INT64_MAX);
  return op.getNumTaps() <= maxWindowTaps && width <= maxWindowWidth &&
         !op.hasTrees() &&
         (!op.getDeltas() || op.getNumTaps() * width <= maxWindowDeltas);
}

static bool movesWholeSlots(StatefulOp op) {
  return op.hasCursor() &&
         hasSamplesInnermost(op.getArray(Operand::StatePool).getType()) &&
         op.getStateWidth().value_or(INT64_MAX) <= maxWholeSlotWidth;
}

static bool goesAlongTime(StatefulOp op) {
  return op.hasAdjacentTokens(Operand::Input);
}

bool ccv::hasLoneTiles(StatefulOp op) {
  return goesAlongTime(op) || op.isStacked();
}

/// A lone tile is slow unless it is whole, so a head is whole tiles.
static int64_t getHeadLength(StatefulOp op, int64_t least, int64_t rows) {
  return hasLoneTiles(op) ? llvm::alignTo(least, rows) : least;
}

static int64_t getDataBytes(StatefulOp op) {
  return op.getDataType().getIntOrFloatBitWidth() / 8;
}

/// Returns the bytes that a region loads for each element.
static int64_t countBytes(const Fused &fused) {
  int64_t bytes = 0;
  for (Value input : fused.inputs)
    if (isPerElement(input.getType()))
      bytes += llvm::divideCeil(
          cast<ShapedType>(input.getType()).getElementTypeBitWidth(), 8);
  return bytes;
}

/// The same for all that goes with a result. Deltas that a group shares take a
/// register for each thread, and are counted as a little for each channel.
static int64_t countResultBytes(StatefulOp op, int64_t lanes) {
  int64_t bytes = countBytes(op.getConsumer());
  Value deltas = op.getDeltas();
  if (!deltas)
    return bytes;
  int64_t shared = op.isDynamicMode() ? 1 : 0;
  if (op.getContractAttributes().groupSize % lanes == 0)
    shared += op.getNumTaps();
  else
    bytes += op.getNumTaps() *
             getElementTypeOrSelf(deltas).getIntOrFloatBitWidth() / 8;
  return bytes + llvm::divideCeil(4 * shared, lanes);
}

static int64_t estimateRegisters(StatefulOp op, Shape shape) {
  if (!fitsWindow(op))
    return 64;
  int64_t width = *getWindowWidth(op, movesWholeSlots(op));
  int64_t forAddresses = 16 + (4 * width);
  int64_t history = op.getHistorySize();
  int64_t head = getHeadLength(op, std::max(width, defaultHead), shape.rows);
  int64_t stateBytes = op.getStateType().getIntOrFloatBitWidth() / 8;
  int64_t sampleBytes =
      std::max((history + shape.rows) * getDataBytes(op),
               (((op.hasFusion() ? 1 : 2) * width) + head) * stateBytes);
  // The coefficients are f32, and so are the samples that are in use.
  int64_t widened = op.getNumTaps() + (op.getArray(Operand::Bias) ? 1 : 0) +
                    (getDataBytes(op) < 4 ? history : 0);
  int64_t bytes = sampleBytes + (4 * widened);
  // The producer's inputs are gone before any sample is widened.
  int64_t produced =
      countBytes(op.getProducer()) * std::max(history + shape.rows, head);
  bytes += std::max<int64_t>(produced - (2 * widened), 0) +
           (countResultBytes(op, shape.lanes) * std::max(shape.rows, head));
  return forAddresses + (shape.lanes * bytes / 4);
}

/// With no limit given, ptxas picks one of its own and spills to meet it. Each
/// of these is the most that fits some number of blocks on a multiprocessor.
static int64_t roundRegisters(int64_t estimate) {
  for (int64_t limit : {96, 128, 168})
    if (estimate <= limit)
      return limit;
  return 255;
}

static int64_t getRegisterLimit(StatefulOp op, Shape shape, int architecture) {
  int64_t estimate = estimateRegisters(op, shape);
  // These are where ptxas was seen to need more.
  if (op.getDataType().isF16() || op.hasFusion() || op.hasCursor())
    estimate += 8;
  if (op.getDeltas() || op.hasSnapshots() || hasLoneTiles(op))
    estimate += 28;
  if (getDataBytes(op) < 4 && architecture == 100)
    estimate += 28;
  return roundRegisters(estimate);
}

/// Those of an A100, an H100 and a B200.
static int64_t getMultiprocessors(int architecture) {
  return architecture == 80 ? 108 : architecture == 90 ? 132 : 148;
}

static bool hasStrands(StatefulOp op) {
  return op.getHistorySize() <= maxStrandHistory;
}

static int64_t estimateGradientRegisters(StatefulOp op, Shape shape) {
  int64_t taps = op.getNumTaps(), history = op.getHistorySize();
  // The coefficients and their sums, and a step's samples and their gradients.
  int64_t floats =
      (2 * taps) + (op.getArray(Operand::Bias) ? 2 : 0) + (2 * (history + 1));
  int64_t bytes =
      (4 * floats) + (((2 * shape.rows) + history) * getDataBytes(op));
  return (goesAlongTime(op) ? 76 : 60) + (shape.lanes * bytes / 4);
}

static SmallVector<Attribute> listGradientSchedules(StatefulOp op,
                                                    int architecture) {
  // Wider words would leave room for too few warps.
  Shape usual{/*lanes=*/8 / getDataBytes(op)};
  if (!hasStrands(op))
    usual.lanes = 1;
  else if (goesAlongTime(op))
    usual = {/*lanes=*/1, /*rows=*/16};
  while (usual.lanes > 1 && estimateGradientRegisters(op, usual) > 255)
    usual.lanes /= 2;

  llvm::SetVector<Attribute> schedules;
  auto add = [&](Shape shape) {
    int64_t registers = op.getNumTaps() <= 4 ? 128 : 255;
    if (hasStrands(op))
      registers = roundRegisters(estimateGradientRegisters(op, shape));
    schedules.insert(CUDAGradientScheduleAttr::get(
        op.getContext(), shape.threads, shape.rows, registers, shape.lanes,
        getMultiprocessors(architecture)));
  };
  for (int64_t rows : {usual.rows, usual.rows / 2, 2 * usual.rows})
    add({usual.lanes, rows});
  if (hasStrands(op))
    for (int64_t rows : {usual.rows, usual.rows / 2})
      add({2 * usual.lanes, rows});
  return llvm::to_vector(schedules);
}

SmallVector<Attribute> ccv::listCUDASchedules(StatefulOp op, int architecture) {
  if (op.isGradient())
    return listGradientSchedules(op, architecture);
  bool window = fitsWindow(op);
  int64_t widest =
      window || op.hasTrees() ? maxAccessBytes / getDataBytes(op) : 1;
  Shape usual{widest};
  // A warp's lanes then move adjacent words, or with no window adjacent tokens.
  if (goesAlongTime(op))
    usual = {std::min<int64_t>(widest, 4), /*rows=*/widest};
  // A fused kernel has several loads in flight for each element, so it needs
  // fewer rows and fewer threads to keep the memory busy.
  bool hasStreams =
      countBytes(op.getProducer()) + countResultBytes(op, widest) > 0;
  if (hasStreams && !goesAlongTime(op) && estimateRegisters(op, usual) > 168)
    usual.rows = 4;
  while (usual.lanes > 1 &&
         estimateRegisters(op, usual) > (hasStreams ? 224 : 168))
    usual.lanes /= 2;

  llvm::SetVector<Attribute> schedules;
  auto add = [&](Shape shape) {
    schedules.insert(CUDAScheduleAttr::get(
        op.getContext(), shape.threads, shape.rows, shape.lanes,
        getRegisterLimit(op, shape, architecture), window, defaultHead,
        shape.warps, getMultiprocessors(architecture), movesWholeSlots(op)));
  };
  add(usual);
  for (int64_t lanes = widest; lanes >= std::max<int64_t>(widest / 4, 1);
       lanes /= 2)
    for (int64_t rows : {4, 8, 16})
      add({lanes, rows});
  for (int64_t threads : {64, 256})
    add({usual.lanes, usual.rows, threads});
  for (int64_t warps : {4, 16})
    add({usual.lanes, usual.rows, usual.threads, warps});
  return llvm::to_vector(schedules);
}

DeviceGeometry ccv::getGeometry(StatefulOp op, StringRef arch) {
  if (auto gradient =
          dyn_cast_if_present<CUDAGradientScheduleAttr>(op.getSchedule())) {
    DeviceGeometry geometry{gradient.getThreads(),
                            hasStrands(op) ? gradient.getLanes() : 1};
    geometry.hasStrands = hasStrands(op);
    return geometry;
  }
  auto schedule = dyn_cast_if_present<CUDAScheduleAttr>(op.getSchedule());
  if (!schedule)
    return {};
  DeviceGeometry geometry = getGeometry(op, schedule);
  int number = 0;
  geometry.canStartEarly = takes(op.getKind(), AttrKind::EnablePDL) &&
                           !parseCUDAArchitecture(arch, number).failed() &&
                           number >= 90;
  return geometry;
}

DeviceGeometry ccv::getGeometry(StatefulOp op, CUDAScheduleAttr schedule) {
  DeviceGeometry geometry{schedule.getThreads(), schedule.getLanes(),
                          schedule.getRows(), op.getHistorySize()};
  if (schedule.getWindow())
    geometry.headLength = getHeadLength(
        op,
        std::max(*getWindowWidth(op, /*wholeSlot=*/false), schedule.getHead()),
        schedule.getRows());
  if (op.hasTrees() && op.getHistorySize() > 0)
    geometry.headLength = INT32_MAX;
  // The first tokens are all in a head, unless they are padding. Lone tiles
  // start where a warp's words fill whole sectors.
  if (op.getKind() != OpKind::Pooled && !hasLoneTiles(op))
    geometry.firstTiledToken = geometry.headLength;
  geometry.warpsPerMultiprocessor = schedule.getWarps();
  if (op.getArray(Operand::Padding))
    geometry.sequencesPerRow = warpSize;
  else if (op.getArray(Operand::Slots) || op.hasSnapshots())
    geometry.checkersPerSequence = warpSize;
  if (hasLoneTiles(op))
    geometry.minTileLength = schedule.getRows();
  if (goesAlongTime(op))
    geometry.tilesPerWarp = warpSize;
  return geometry;
}

namespace {

struct ChooseCUDASchedulePass
    : ccv::impl::ChooseCUDASchedulePassBase<ChooseCUDASchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    int number = 0;
    if (llvm::Error error =
            LLVM_HAS_NVPTX_TARGET
                ? toError(parseCUDAArchitecture(arch, number))
                : llvm::createStringError("this LLVM has no NVPTX back end")) {
      emitError(getOperation()->getLoc(), toString(std::move(error)));
      signalPassFailure();
      return;
    }
    getOperation()->walk([&](StatefulOp op) {
      if (!op->hasAttr(CCVDialect::scheduleAttrName))
        op->setAttr(CCVDialect::scheduleAttrName,
                    listCUDASchedules(op, number).front());
    });
  }
};

} // namespace
