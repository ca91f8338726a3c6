//===- Plan.cpp - What is decided before any IR is built ------------------===//

#include "Plan.h"

#include "ccv/Kernel/TileEmitter.h"

using namespace ccv;
using namespace mlir;

static bool hasPackedCoefficients(StatefulOp op) {
  return llvm::all_of(
      std::array{Operand::Weight, Operand::Bias}, [&](Operand operand) {
        Value array = op.getArray(operand);
        auto type = array ? cast<MemRefType>(array.getType()) : MemRefType();
        return !type || (type.getElementType().isF32() &&
                         type.getStridesAndOffset().first.front() == 1);
      });
}

Plan::Plan(StatefulOp op, CPUScheduleAttr schedule, const CPUTarget &target)
    : schedule(schedule), arithmetic(op, schedule.getUnrollTaps(),
                                     schedule.getFma(), chooseSiLU(target)),
      history(op.getHistorySize()),
      dilation(history > 0 ? op.getDilation() : 1), rows(schedule.getRows()),
      lanes(schedule.getLanes()),
      hasWholeSlot(!op.hasCursor() ||
                   (schedule.getWholeSlots() && op.getStateWidth())),
      windowWidth(schedule.getWindow() ? *getWindowWidth(op, hasWholeSlot)
                                       : 0) {
  // The other strategies read the packed rows in the order of memory. A region
  // works in that order too, and shuffling for it costs more than pairs gain.
  if (schedule.getWindow() && (windowWidth > 0 || op.getStateWidth() == 0) &&
      !schedule.getAlongTime() && !op.hasFusion())
    pairGroup = inPairs(getTransposeLanes()).pairGroup;
  packs = op.convolves() && (pairGroup > 0 || !hasPackedCoefficients(op));
  carries = (op.getProducer() || op.hasWidePool()) && arithmetic.unrollTaps &&
            history > 0;
}

Plan Plan::narrowTo(int64_t numLanes, bool masked) const {
  Plan narrow = *this;
  narrow.rows = schedule.getNarrowRows();
  narrow.lanes = numLanes;
  narrow.isNarrow = true;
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
