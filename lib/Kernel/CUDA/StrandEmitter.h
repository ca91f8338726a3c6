//===- StrandEmitter.h - One GPU thread's share of a gradient ---*- C++ -*-===//
//
// A thread takes its strand from the last row to the first, a band of rows at a
// time. It loads all of a band, and then makes a step for each row t, which
// computes dz[t] and adds
//
//   dz[t] * v[t + k * d]   to weight_grad[k], and
//   dz[t] * weight[k]      to dv[t + k * d].
//
// That completes the gradient of row t. So a band stores the very rows that it
// loads, and both move in whole words whether tokens or channels are adjacent.
// The order of every sum is that of the rows, whatever the bands are.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_CUDA_STRANDEMITTER_H
#define CCV_LIB_KERNEL_CUDA_STRANDEMITTER_H

#include "ccv/Emit/Arithmetic.h"
#include "ccv/Kernel/KernelOperands.h"

namespace ccv {

/// Emits the work on a few channels of one of GradientScratch.h's strands.
class StrandEmitter {
public:
  /// Clears the sums. Scratch is allocated in `entry`, and `channels` is of
  /// constant size. Without `hasWholeBands` there is less code, and it is
  /// slower.
  StrandEmitter(LocBuilder &b, mlir::Block *entry,
                const KernelOperands &operands, const Arithmetic &arithmetic,
                Span channels, int64_t rows, bool hasWholeBands);

  /// Both are narrow. The strand may reach past the input's last row.
  void emit(Index begin, Index length);

  /// Returns a row of f32 for each tap, and then one for the bias.
  mlir::Value getSums() const { return sums; }

private:
  /// What the strand has of a sequence. Rows count from the strand's first.
  struct Share {
    Sequence sequence;
    /// The token of the sequence that is row 0.
    Index origin;
    /// The rows at which the sequence starts and ends, or if those are far from
    /// the strand, some that are just out of its reach.
    Index start, end;
  };

  struct Band {
    enum class Kind : uint8_t {
      /// All of its rows are the share's own. Unless it moves in runs, the P
      /// before them are tokens too.
      Whole,
      /// Each row is tested.
      Masked,
      /// The same, for rows past the share. It only fills `carried`.
      Above,
    };

    const Share &share;
    Kind kind;
    Index first;
    int64_t count;
    /// Has the band's rows, after `past` earlier ones.
    const KernelOperands &cut;
  };

  void emitShare(const Share &share, Index length);
  void emitPadding(const Share &share, Index length);
  void emitBand(const Band &band);
  KernelOperands cutTo(const Share &share, Index first, int64_t count) const;

  mlir::Value loadSamples(const Band &band);
  mlir::Value loadUpstream(const Band &band);
  void startResult(const Band &band, int64_t row, mlir::Value to);
  void emitStep(const Band &band, mlir::Value samples, mlir::Value upstream,
                mlir::Value results);
  void storeResults(const Band &band, int64_t row, mlir::Value results);
  void storeIfInState(const Share &share, Index row, mlir::Value result);

  mlir::Value isBetween(Index row, Index begin, Index end) const;
  mlir::Value isOwnToken(const Band &band, int64_t row) const;
  mlir::Value getTokens(Operand operand, const Band &band, int64_t row,
                        int64_t count) const;
  mlir::Value getState(Operand operand, const Share &share, Index place) const;
  mlir::Value allocate(int64_t count, mlir::Type type = nullptr) const;
  mlir::Value getRows(mlir::Value tile, Span rows) const;

  LocBuilder &b;
  mlir::Block *entry;
  const KernelOperands &operands;
  const Arithmetic &arithmetic;
  Span channels;
  int64_t rows;
  bool hasWholeBands;
  int64_t lanes, taps, history, dilation;
  /// The rows of a whole band that move together, which is 1 unless they are
  /// adjacent in memory; and the history, in whole runs of that many.
  int64_t run = 1, past;
  /// Rows of f32. `carried` has dv so far, for the P rows below the last band.
  mlir::Value weights, bias, sums, carried;
};

} // namespace ccv

#endif // CCV_LIB_KERNEL_CUDA_STRANDEMITTER_H
