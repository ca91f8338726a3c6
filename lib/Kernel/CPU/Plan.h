//===- Plan.h - What is decided before any IR is built ----------*- C++ -*-===//

#ifndef CCV_LIB_KERNEL_CPU_PLAN_H
#define CCV_LIB_KERNEL_CPU_PLAN_H

#include "Spans.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Emit/Arithmetic.h"
#include "ccv/Kernel/CPU/Target.h"

namespace ccv {

inline SiLUForm chooseSiLU(const CPUTarget &target) {
  return target.hasAVX512 ? SiLUForm::Scaled : SiLUForm::Rational;
}

/// Columns slide one filter along adjacent tokens.
inline bool allowsColumns(StatefulOp op) {
  return !op.getDeltas() && !op.hasTrees();
}

/// What a work item keeps on the stack, in rows of channels.
struct Staging {
  Staging(StatefulOp op, CPUScheduleAttr schedule);

  enum class Strategy : uint8_t { InMemory, InWindow, Columns };
  bool hasColumns() const { return strategy == Strategy::Columns; }

  /// Where a prefill finds its history.
  Strategy strategy;
  /// Whether the window's rows are the slot's places, or else just the history.
  bool hasWholeSlot;
  /// How many rows of the old state are staged. With 0 there is no window.
  int64_t windowWidth;
  /// Whether one band leaves its last K - 1 samples for the next, so that the
  /// producer computes each once, and only the first has to look for a wide
  /// pool's.
  bool carries;
  /// Whether a band widens its deltas before it starts, since several tiles
  /// share each.
  bool widensDeltas;
  /// Whether a tile of the state fits registers, so that decode visits it once.
  bool decodesInRegisters;
  /// The channels that are staged at once: a strip of columns, or a block.
  int64_t stagedChannels;
  /// The tokens that a strip stages at once, which are whole columns.
  int64_t stripRows;
  int64_t bytesPerChannel;
};

/// All that follows from an op, its schedule and the CPU. It never changes:
/// code that wants other tiles asks for another plan.
struct Plan : Staging {
  Plan(StatefulOp op, CPUScheduleAttr schedule, const CPUTarget &target);

  /// Returns the plan with tiles of `numLanes` channels, for so few channels
  /// that one work item has them all. Masked tiles may reach past the last one.
  Plan narrowTo(int64_t numLanes, bool masked) const;

  /// Returns the plan with pair order in groups of that size, if it may have
  /// it.
  Plan inPairs(int64_t group) const;

  int64_t getTransposeLanes() const;
  Tail getTail() const { return isMasked ? Tail::InPlace : Tail::Overlap; }

  CPUScheduleAttr schedule;
  Arithmetic arithmetic;
  int64_t history, dilation;

  /// The shape of a band's tile.
  int64_t rows, lanes;
  bool isNarrow = false, isMasked = false;
  /// The size of a group, if f32 scratch is in the order of Pairs.h, and else
  /// 0.
  int64_t pairGroup = 0;

  /// Whether the weights and the bias must be made rows of f32. Constants are,
  /// but a column needs them close together.
  bool packs = false;
  /// Whether decode in memory runs along whole rows of channels, with the
  /// weights where they lie. Else it takes a tile at a time.
  bool decodesByRows;
  /// The f32 in one register of a tile.
  int64_t registerLanes;
  /// The rows of T that are transposed at once, where there are many.
  int64_t chunkRows;
};

} // namespace ccv

#endif // CCV_LIB_KERNEL_CPU_PLAN_H
