//===- WorkItem.h - What the CPU strategies share ---------------*- C++ -*-===//
//
// A work item is a tile of positions by a block of channels. Each of its steps
// is a loop along the block's channels, since whole rows stream best.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_CPU_WORKITEM_H
#define CCV_LIB_KERNEL_CPU_WORKITEM_H

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Emit/SlotMap.h"
#include "ccv/Kernel/CPU/Target.h"
#include "ccv/Kernel/CPU/WorkLoop.h"
#include "ccv/Kernel/TileEmitter.h"

namespace ccv {

Arithmetic getArithmetic(StatefulOp op, CPUScheduleAttr schedule,
                         const CPUTarget &target);

class WorkItem {
public:
  using SpanFn = llvm::function_ref<void(Span)>;

  static Index countBlocks(const Batch &batch, CPUScheduleAttr schedule);
  static int64_t countWindowRows(StatefulOp op, CPUScheduleAttr schedule);

  /// Emits the views and the scratch of the item with this number.
  WorkItem(LocBuilder &b, StatefulOp op, CPUScheduleAttr schedule,
           const CPUTarget &target, Batch::Trust trust, Index number);

  /// Returns the same item with tiles of `numLanes` channels, for so few
  /// channels that it has them all. Masked tiles may reach past the last one.
  WorkItem narrowTo(int64_t numLanes, bool masked) const;

  /// Returns the same item, with pair order in groups of that size if it may.
  WorkItem inPairs(int64_t group) const;

  /// Covers a range with spans of each width in turn. The last span may reach
  /// back before `begin`, or over the one before it, so `emit` must be harmless
  /// to repeat. Only a masked one reaches past `end` instead.
  void forEachSpan(Index begin, Index end, llvm::ArrayRef<int64_t> widths,
                   SpanFn emit);
  /// The same for an `emit` that stores the results which `locate` gives. A
  /// residual in place would be added twice, so what it repeats is undone. For
  /// that, `drain` must store any results that `emit` has left waiting.
  void forEachResultSpan(Index begin, Index end, llvm::ArrayRef<int64_t> widths,
                         llvm::function_ref<Results(Span)> locate, SpanFn emit,
                         llvm::function_ref<void()> drain = nullptr);
  /// Covers `numRows` rows with spans that are short enough to transpose in
  /// registers. The last two may overlap.
  void forEachRowChunk(int64_t numRows, mlir::Type elementType, SpanFn emit);
  int64_t getTransposeLanes() const;
  Span toChannels(Span inBlock) const;

  /// Locates the block's part of a token, or for a negative one, of the window.
  Samples findRow(const Sequence &sequence, Index token);
  /// Returns the row of the window that holds a negative token.
  Index locateInWindow(const Sequence &sequence, Index token);
  /// Returns ConvTile::dynamic, in the order of f32 scratch.
  llvm::SmallVector<mlir::Value> loadDynamic(const Results &results);

  /// Emits `to = from`, for f32 scratch, whose channels may be in pair order.
  void widen(mlir::Value from, mlir::Value to);
  /// The reverse, to T.
  void round(mlir::Value from, mlir::Value to);

  /// Returns where a tile's channels are in the rows of scratch. A last tile
  /// that overlaps the one before it has columns of its own.
  Span toOwnColumns(Span inBlock) const;
  /// The same in the packed rows, where only pair order needs that.
  Span toPackedColumns(Span inBlock) const {
    return pairGroup > 0 ? toOwnColumns(inBlock) : inBlock;
  }

  /// Transposes and widens the weights and the bias of the block's channels,
  /// unless the item has already.
  void packCoefficients();
  /// Returns an i1: whether there are enough tokens to make up for that.
  mlir::Value paysToPack();
  /// Whether the operands already are such rows, as constants are.
  bool isPrepacked() const { return !packed; }
  mlir::Value getPackedWeights(Span taps, Span columns);
  /// Null if there is no bias.
  mlir::Value getPackedBias(Span columns);

  LocBuilder &b;
  StatefulOp op;
  CPUScheduleAttr schedule;
  int64_t history, dilation;
  /// The shape of a band's tile.
  int64_t rows, lanes;
  /// The size of a group, if f32 scratch is in the order of Pairs.h, and else
  /// 0.
  int64_t pairGroup = 0;
  bool isNarrow = false, isMasked = false;
  Arithmetic arithmetic;
  KernelOperands operands;
  TileEmitter tiles;

  /// Which tile of positions it has, and which channels.
  Index tile = 0, firstChannel = 0, numChannels = 0;
  /// A sequence's old state, as rows. Null if there are none.
  mlir::Value window;
  int64_t windowWidth;
  /// Whether those rows are the slot's places, or else just the history.
  bool hasWholeSlot;
  /// The K - 1 samples that one band leaves for the next, as f32, so that the
  /// producer computes each once, and only the first has to look for a wide
  /// pool's. Null if bands find all theirs by themselves.
  mlir::Value carried;

private:
  mlir::Value allocatePacked(int64_t numRows, int64_t rowLength);
  int64_t choosePairGroup(int64_t wanted) const;

  /// Covers what it can with all widths but the last, and returns where it
  /// ends.
  Index forEachWideSpan(Index begin, Index end, llvm::ArrayRef<int64_t> widths,
                        SpanFn emit);

  /// Has a row for each tap, and then one for the bias.
  mlir::Value packed;
  /// Holds an i1: whether `packed` is ready.
  mlir::Value isPacked;
};

} // namespace ccv

#endif // CCV_LIB_KERNEL_CPU_WORKITEM_H
