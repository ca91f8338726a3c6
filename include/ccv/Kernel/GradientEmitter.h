//===- GradientEmitter.h - A gradient kernel's steps ------------*- C++ -*-===//
//
// With v the history of a sequence followed by its tokens, step t computes
// dz[t], the gradient of token t's sum, and adds to the weights' and the bias's
// sums. That completes
//
//   dv[t] = final_state_grad[t - L] + sum over k of weight[k] * dz[t - k * d],
//
// which is the initial state's gradient for t < P, and else that of token t -
// P. P more steps with no dz end a sequence. Only steps that are a dilation
// apart share a dz, so those run together. A worker that starts inside a
// sequence first computes the K - 1 that it lacks.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_KERNEL_GRADIENTEMITTER_H
#define CCV_KERNEL_GRADIENTEMITTER_H

#include "ccv/Emit/Arithmetic.h"
#include "ccv/Kernel/KernelOperands.h"
#include "ccv/Kernel/Positions.h"

namespace ccv {

/// Emits the work on some channels, a band of steps at a time, for both
/// targets. No result's bits depend on its shape.
class GradientEmitter {
public:
  struct Shape {
    /// Steps and channels that go at once.
    int64_t rows, lanes;
    /// The most channels that the worker has.
    int64_t maxChannels;
  };

  /// Scratch is allocated at the start of `scratchBlock`.
  GradientEmitter(LocBuilder &b, mlir::Block *scratchBlock,
                  const KernelOperands &operands, const Arithmetic &arithmetic,
                  Shape shape, Span channels);

  /// The tiles of GradientScratch.h.
  static Positions getPositions(const Batch &batch);

  /// The first step: all but the sums over the tiles.
  void emitTile(Index tile);
  /// The second, for the row of a tap, or for row K, which is the bias's.
  void emitTotal(Index row, Index numTiles);

private:
  /// Some steps of one sequence, a dilation apart, in some channels.
  struct Steps {
    const Sequence &sequence;
    Index first;
    int64_t count;
    /// Count from the worker's first channel.
    Span columns;
  };
  using SpanFn = llvm::function_ref<void(Span)>;

  void emitShare(const SequenceShare &share);
  void emitPhase(const SequenceShare &share, Index first, Index stop);
  /// For steps that all have a dz, and no part in either state.
  void emitBand(const Steps &steps);
  /// For any one step. Unless it `isOwn`, an i1, it only leaves its dz.
  void emitEdge(const Steps &step, mlir::Value isOwn);

  mlir::Value computeSlopes(const Steps &steps, TapFn samples, mlir::Value to);
  void addToSums(const Steps &steps, TapFn samples, mlir::Value slopes);
  /// Returns dv, given its first term or null, and carries `slopes` on.
  mlir::Value passSlopes(const Steps &steps, mlir::Value slopes,
                         mlir::Value first, TapFn weights);

  void forEachSpan(SpanFn emit);
  void forEachRow(int64_t count, llvm::function_ref<void(Index)> emit);
  mlir::Value allocate(int64_t rows, Span columns);
  mlir::Value getRows(mlir::Value tile, Index first, int64_t count);
  Span toChannels(Span columns) const;
  mlir::Value getTokens(Operand operand, const Steps &steps, int64_t lag,
                        int64_t count);
  mlir::Value getState(Operand operand, const Steps &step, Index place);
  mlir::Value getWeights(Index tap, Span columns);
  mlir::Value getWeightsIfUsed(const Steps &step, Index tap);
  mlir::Value getScratchRows(Index tile, Span rows);
  /// The rows of many taps do not fit registers, and are in the op's scratch.
  bool isLocal() const { return arithmetic.unrollTaps; }

  LocBuilder &b;
  mlir::Block *scratchBlock;
  const KernelOperands &operands;
  Arithmetic arithmetic;
  Shape shape;
  Span channels;
  int64_t taps, dilation, history;
  /// Rows of f32, with a column for each channel: the weights, if they are
  /// staged; the sums of their gradients and the bias's; and the last dz.
  mlir::Value coefficients, sums, carried;
};

} // namespace ccv

#endif // CCV_KERNEL_GRADIENTEMITTER_H
