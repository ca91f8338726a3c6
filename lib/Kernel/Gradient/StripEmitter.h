//===- StripEmitter.h - A gradient in passes over the stack -----*- C++ -*-===//
//
// Computes the steps of GradientEmitter.h, with the same bits, for a CPU. It
// copies a run of steps of a few channels to the stack, and makes one pass over
// those rows for each of dz, the weights' sums and dv. So each pass has all the
// registers to itself, and only the copies depend on an operand's layout.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_GRADIENT_STRIPEMITTER_H
#define CCV_LIB_KERNEL_GRADIENT_STRIPEMITTER_H

#include "Strip.h"
#include "ccv/Kernel/KernelOperands.h"
#include "ccv/Kernel/Positions.h"

namespace ccv {

class StripEmitter {
public:
  struct Shape {
    /// Steps and channels in a register tile.
    int64_t rows, lanes;
    /// The stack to fill, unless the taps alone need more.
    int64_t bytes;
  };

  /// Scratch is allocated at the start of `scratchBlock`.
  StripEmitter(LocBuilder &b, mlir::Block *scratchBlock,
               const KernelOperands &operands, const Arithmetic &arithmetic,
               Shape shape, Span channels);

  /// As GradientEmitter's.
  void emitTile(Index tile);

private:
  /// The steps of a strip that are on the stack at once. Row `halo` of
  /// `samples` and of `slopes` goes with the first, and row 0 of the results.
  struct Run {
    const Strip &strip;
    Index tile;
    const Sequence &sequence;
    /// The step that row 0 goes with, which may be negative.
    Index origin;
    Index count;
    /// The rows of `slopes` that have a dz.
    Index begin, end;
  };

  void emitShare(Index tile, const SequenceShare &share);
  void emitRun(const Run &run);
  void loadCoefficients(const Run &run);
  void loadSamples(const Run &run);
  void computeSlopes(const Run &run);
  void addToSums(const Run &run);
  void passSlopes(const Run &run);
  void passSlopesAtEdge(const Run &run, Index row);
  void storeResults(const Run &run);
  void prefetch(const Run &run, Span rows);
  bool areSlopesSlowest() const {
    return arithmetic.activation != Activation::None && arithmetic.unrollTaps;
  }

  void forEachStrip(llvm::function_ref<void(const Strip &)> emit);
  Strip::Rows getWantedSums() const;
  auto locateSums(Index tile);
  Index findRow(Index origin, Index step) const;
  mlir::Value allocate(int64_t rows);
  void clear(mlir::Value array);
  mlir::Value getRows(mlir::Value array, Span rows);
  void convolve(TapFn rows, mlir::Value first, mlir::Value to);
  void addProduct(mlir::Value row, mlir::Value rows, mlir::Value to);
  auto locateTokens(Operand operand, const Run &run, Index shift);
  auto locateState(Operand operand, const Run &run, Index shift);

  LocBuilder &b;
  mlir::Block *scratchBlock;
  const KernelOperands &operands;
  Arithmetic arithmetic;
  Shape shape;
  Span channels;
  int64_t taps, history;
  /// Steps from one row to the next, and rows from one tap to the next. One of
  /// them is the dilation, and the other 1.
  int64_t stride, gap;
  /// The rows that a step's taps reach back, and the most steps in a run.
  int64_t halo, capacity;
  /// The taps whose sums are in registers together.
  int64_t group;
  /// Rows of f32. `samples` has v, and later dv.
  mlir::Value weights, bias, sums, samples, slopes;
};

} // namespace ccv

#endif // CCV_LIB_KERNEL_GRADIENT_STRIPEMITTER_H
