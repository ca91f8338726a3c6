//===- ResultPipeline.h - From sums to stored results -----------*- C++ -*-===//
//
// The taps and SiLU make a longer chain of dependent instructions than a core
// can look past. So each iteration of a loop takes one step with each of a few
// tiles, which wait in registers. The stages are the taps, the two halves of
// SiLU, and rounding.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_CPU_RESULTPIPELINE_H
#define CCV_LIB_KERNEL_CPU_RESULTPIPELINE_H

#include "WorkItem.h"

namespace ccv {

/// Activates, rounds and stores a sequence's tiles of one shape. A tile waits
/// with its place, so the pipeline stays full from one loop to the next.
class ResultPipeline {
public:
  /// `first` is the first tile, which must be pushed. Its rows are tokens,
  /// unless it is one row of the tokens of one channel. Channels count in the
  /// block.
  ResultPipeline(WorkItem &item, const Results &first, int64_t maxStages);

  /// With one stage nothing waits, and tiles may have any number of channels.
  bool hasOneStage() const { return slots.empty(); }

  /// Moves the waiting tiles on, and has `sum` write the sums of a new one.
  void push(Index token, Span inBlock,
            llvm::function_ref<void(mlir::Value)> sum);

  /// Pushes the tiles of some tokens, along all of the item's channels. Those
  /// have each of `widths` in turn.
  void pushRow(Span tokens, llvm::ArrayRef<int64_t> widths,
               llvm::function_ref<void(Span, mlir::Value)> sum);
  /// Whether the stores from now on go past the caches.
  void setStreams(bool value) { streams = value; }

  /// Stores all that waits.
  void drain();

private:
  /// What a tile has between two stages, as scratch.
  struct Slot {
    mlir::Value token, channel;
    /// The sums, or the results if `isActivated`.
    mlir::Value values;
    llvm::SmallVector<mlir::Value> reduced;
    bool isActivated = false;
  };

  /// Calls `emit` with each few rows that are activated at once.
  void forEachPart(WorkItem::SpanFn emit) const;
  void store(const Slot &slot, Span part, Index token, Span inBlock);
  void advance();
  bool isAlongTime() const { return first.channels.isDropped; }

  WorkItem &item;
  LocBuilder &b;
  Results first;
  int64_t rows, lanes;
  bool streams = false;
  /// Until the pipeline is full, it stores junk at the first tile's place,
  /// which is faster than a branch. But not where that may hold a residual:
  /// there an empty slot has a negative token.
  bool marksEmptySlots;
  /// The newest first.
  llvm::SmallVector<Slot, 3> slots;
};

} // namespace ccv

#endif // CCV_LIB_KERNEL_CPU_RESULTPIPELINE_H
