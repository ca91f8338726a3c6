//===- WorkItem.h - What the CPU strategies share ---------------*- C++ -*-===//
//
// A work item is a tile of positions by a block of channels. Each of its steps
// is a loop along the block's channels, since whole rows stream best.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_CODEGEN_CPU_WORKITEM_H
#define CCV_LIB_CODEGEN_CPU_WORKITEM_H

#include "ccv/Codegen/TileEmitter.h"
#include "ccv/Dialect/IR/CCVDialect.h"

namespace ccv {

class WorkItem {
public:
  using SpanFn = llvm::function_ref<void(Span)>;

  static Index countBlocks(const Batch &batch, CPUScheduleAttr schedule);

  /// Emits the views and the scratch of the item with this number.
  WorkItem(LocBuilder &b, StatefulOp op, CPUScheduleAttr schedule,
           Index number);

  /// Covers a range with spans of each width in turn. The last span may reach
  /// back before `begin`, or over the one before it, so `emit` must be harmless
  /// to repeat. Masks would be no help: on AVX2 they scalarize for 16 bits.
  void forEachSpan(Index begin, Index end, llvm::ArrayRef<int64_t> widths,
                   SpanFn emit);
  /// The same for an `emit` that stores the results which `locate` gives. A
  /// residual in place would be added twice, so what it repeats is undone.
  void forEachResultSpan(Index begin, Index end, llvm::ArrayRef<int64_t> widths,
                         llvm::function_ref<Results(Span)> locate, SpanFn emit);
  /// Covers `rows` rows with spans that are short enough to transpose in
  /// registers. The last two may overlap.
  void forEachRowChunk(int64_t rows, mlir::Type elementType, SpanFn emit);
  int64_t getTransposeLanes() const;
  Span toChannels(Span inBlock) const;

  /// Locates the block's part of a token, or for a negative one, of the window.
  Samples findRow(const Sequence &sequence, Index token);

  /// Transposes and widens the weights and the bias of the block's channels
  /// from `from` on, once for all tokens.
  void packCoefficients(Index from);
  /// Returns an i1: whether there are enough tokens to make up for that.
  mlir::Value paysToPack();
  /// Whether the operands already are such rows, as constants are.
  bool isPrepacked() const { return !packed; }
  mlir::Value getPackedWeights(Span taps, Span inBlock);
  /// Null if there is no bias.
  mlir::Value getPackedBias(Span inBlock);

  LocBuilder &b;
  StatefulOp op;
  CPUScheduleAttr schedule;
  int64_t history, dilation, lanes;
  Arithmetic arithmetic;
  KernelOperands operands;
  TileEmitter tiles;

  /// Which tile of positions it has, and which channels.
  Index tile = 0, firstChannel = 0, numChannels = 0;
  /// A sequence's old state, as W rows. Null if the schedule has no window.
  mlir::Value window;
  /// The K - 1 samples that one band leaves for the next, as f32, so that the
  /// producer computes each once. Null if bands find all theirs by themselves.
  mlir::Value carried;

private:
  /// Covers what it can with all widths but the last, and returns where it
  /// ends.
  Index forEachWideSpan(Index begin, Index end, llvm::ArrayRef<int64_t> widths,
                        SpanFn emit);

  /// Has a row for each tap, and then one for the bias.
  mlir::Value packed;
  /// Holds the first channel of the block from which `packed` is ready.
  mlir::Value packedFrom;
};

} // namespace ccv

#endif // CCV_LIB_CODEGEN_CPU_WORKITEM_H
