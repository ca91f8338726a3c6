//===- WorkItem.h - What the CPU strategies share ---------------*- C++ -*-===//
//
// A work item is a tile of positions by a block of channels. Each of its steps
// is a loop along the block's channels, since whole rows stream best.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_CPU_WORKITEM_H
#define CCV_LIB_KERNEL_CPU_WORKITEM_H

#include "Plan.h"
#include "ccv/Emit/SlotMap.h"
#include "ccv/Kernel/CPU/WorkLoop.h"
#include "ccv/Kernel/TileEmitter.h"

namespace ccv {

class WorkItem {
public:
  using SpanFn = llvm::function_ref<void(Span)>;

  static Index countBlocks(LocBuilder &b, const Batch &batch, const Plan &plan);

  /// Emits the views and the scratch of the item with this number.
  WorkItem(LocBuilder &b, StatefulOp op, const Plan &plan, Batch::Trust trust,
           Index number);

  /// The same item and scratch, under a plan that derives from its own.
  WorkItem(const WorkItem &item, const Plan &plan);

  /// Covers the block's channels, as coverRange does.
  void forEachSpan(llvm::ArrayRef<int64_t> widths, SpanFn emit,
                   const Updates &updates = {});

  /// Covers `numRows` rows with spans that are short enough to transpose in
  /// registers. The last two may overlap.
  void forEachRowChunk(int64_t numRows, mlir::Type elementType, SpanFn emit);
  Span toChannels(Span inBlock) const;

  /// Locates the block's part of a token, or for a negative one, of the window.
  Samples findRow(const Sequence &sequence, Index token);
  /// Returns the row of the window that holds a negative token.
  Index locateInWindow(const Sequence &sequence, Index token);
  /// Returns the deltas of some results, in the order of f32 scratch.
  Deltas loadDeltas(const Results &results);

  /// Emits `to = from`, for f32 scratch, whose channels may be in pair order.
  void widen(mlir::Value from, mlir::Value to);
  /// The same into new scratch, which it returns.
  mlir::Value widen(mlir::Value tile);
  /// The reverse, to T.
  void round(mlir::Value from, mlir::Value to);

  /// Returns where a tile's channels are in the rows of scratch. A last tile
  /// that overlaps the one before it has columns of its own.
  Span toOwnColumns(Span inBlock) const;
  /// The same in the packed rows, where only pair order needs that.
  Span toPackedColumns(Span inBlock) const {
    return plan.pairGroup > 0 ? toOwnColumns(inBlock) : inBlock;
  }

  /// Transposes and widens the weights and the bias of the block's channels,
  /// unless the item has already.
  void packCoefficients();
  /// Has the next call of that pack them again, as another strip must.
  void dropCoefficients();
  /// Returns an i1: whether there are enough tokens to make up for that.
  mlir::Value paysToPack();
  mlir::Value getPackedWeights(Span taps, Span columns);
  /// Null if there is no bias.
  mlir::Value getPackedBias(Span columns);

  LocBuilder &b;
  StatefulOp op;
  const Plan plan;
  KernelOperands operands;
  TileEmitter tiles;

  /// Which tile of positions it has, and which channels.
  Index tile = 0, firstChannel = 0, numChannels = 0;
  /// A sequence's old state, as rows. Null if there are none.
  mlir::Value window;
  /// The samples that a band leaves for the next, as f32, if the plan carries
  /// any.
  mlir::Value carried;

private:
  mlir::Value allocatePacked(int64_t numRows, int64_t rowLength);

  /// Has a row for each tap, and then one for the bias.
  mlir::Value packed;
  /// Holds an i1: whether `packed` is ready.
  mlir::Value isPacked;
};

} // namespace ccv

#endif // CCV_LIB_KERNEL_CPU_WORKITEM_H
