//===- Plan.cpp - What is decided before any IR is built ------------------===//

#include "Plan.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace ccv;
using namespace mlir;

static bool hasChannelsInnermost(StatefulOp op, Operand operand) {
  Value array = op.getArray(operand);
  if (!array)
    return false;
  auto type = cast<MemRefType>(array.getType());
  return type.getStridesAndOffset().first[isState(operand) ? 1 : 0] == 1;
}

static bool hasPackedCoefficients(StatefulOp op) {
  return llvm::all_of(std::array{Operand::Weight, Operand::Bias},
                      [&](Operand operand) {
                        Value array = op.getArray(operand);
                        return !array || (getElementTypeOrSelf(array).isF32() &&
                                          hasChannelsInnermost(op, operand));
                      });
}

Staging::Staging(StatefulOp op, CPUScheduleAttr schedule) {
  int64_t taps = op.getNumTaps(), history = op.getHistorySize();
  std::optional<int64_t> width = op.getStateWidth();
  bool hasWindow = schedule.getWindow();
  if (hasWindow || !op.convolves() || history == 0)
    strategy = Strategy::InWindow;
  else if (schedule.getUnrollTaps() || !allowsColumns(op))
    strategy = Strategy::InMemory;
  else
    strategy = Strategy::Columns;
  hasWholeSlot =
      hasWindow && width &&
      (schedule.getWholeSlots() || (!op.hasCursor() && width == history));
  windowWidth = hasWindow && op.convolves() ? history : 0;
  if (hasWholeSlot)
    windowWidth = *width;
  bool unrolls = hasWindow && schedule.getUnrollTaps() && history > 0;
  carries = unrolls && !op.hasTrees() && (op.getProducer() || op.hasWidePool());
  Value deltas = op.getArray(Operand::TapDelta);
  int64_t group = op.getContractAttributes().groupSize;
  widensDeltas = deltas && !getElementTypeOrSelf(deltas).isF32() &&
                 schedule.getUnrollTaps() && group > schedule.getLanes() &&
                 group % schedule.getLanes() == 0;
  decodesInRegisters = unrolls && (hasWholeSlot || op.hasCursor()) &&
                       windowWidth <= schedule.getDecodeWidth();

  stagedChannels = schedule.getChannelBlock();
  stripRows = llvm::alignTo(schedule.getStripRows(), schedule.getRows());
  int64_t floats = taps + (op.getArray(Operand::Bias) ? 1 : 0);
  if (carries)
    floats += taps - 1;
  if (widensDeltas)
    floats += llvm::divideCeil(taps * schedule.getRows(), group);
  if (hasColumns()) {
    stagedChannels = schedule.getStripTiles() * schedule.getLanes();
    floats += taps - 1 + stripRows + schedule.getRows();
  }
  // Decode with a wider state has a row of the block for its tokens or its
  // sums.
  if (windowWidth > 4 || (taps > 4 && !decodesInRegisters))
    floats += llvm::divideCeil(schedule.getChannelBlock(), stagedChannels);
  bytesPerChannel =
      (4 * floats) +
      (windowWidth * op.getStateType().getIntOrFloatBitWidth() / 8);
}

Plan::Plan(StatefulOp op, CPUScheduleAttr schedule, const CPUTarget &target)
    : Staging(op, schedule), schedule(schedule),
      arithmetic(op, schedule.getUnrollTaps(), schedule.getFma(),
                 chooseSiLU(target)),
      history(op.getHistorySize()),
      dilation(history > 0 ? op.getDilation() : 1), rows(schedule.getRows()),
      lanes(schedule.getLanes()),
      registerLanes(std::gcd(lanes, target.vectorBits / 32)),
      chunkRows(std::max<int64_t>(8 * schedule.getTransposeBytes() /
                                      op.getDataType().getIntOrFloatBitWidth(),
                                  2)) {
  // The other strategies read the packed rows in the order of memory. A region
  // works in that order too, and shuffling for it costs more than pairs gain.
  if (strategy != Strategy::InMemory && !schedule.getAlongTime() &&
      !op.hasFusion())
    pairGroup = inPairs(getTransposeLanes()).pairGroup;
  decodesByRows = hasChannelsInnermost(op, getOldState(op.getKind()));
  packs = op.convolves() &&
          (hasColumns() || pairGroup > 0 || !hasPackedCoefficients(op));
}

Plan Plan::narrowTo(int64_t numLanes, bool masked) const {
  Plan narrow = *this;
  narrow.rows = schedule.getNarrowRows();
  narrow.lanes = numLanes;
  narrow.isNarrow = true;
  narrow.widensDeltas = false;
  narrow.isMasked = masked;
  narrow.pairGroup = 0;
  return narrow;
}

Plan Plan::inPairs(int64_t group) const {
  Plan paired = *this;
  paired.pairGroup =
      schedule.getPairs() && arithmetic.dataType.isBF16() && group % 2 == 0
          ? group
          : 0;
  return paired;
}

int64_t Plan::getTransposeLanes() const {
  int64_t wanted = schedule.getTransposeLanes();
  return lanes % wanted == 0 ? wanted : lanes;
}
