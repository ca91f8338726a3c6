//===- Arithmetic.h - A tile's arithmetic -----------------------*- C++ -*-===//
//
// The only place where the operator's arithmetic is written. Every lowering
// decides which tiles there are and where their samples lie, and calls this to
// compute them.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_EMIT_ARITHMETIC_H
#define CCV_EMIT_ARITHMETIC_H

#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "ccv/Emit/Index.h"

#include <functional>

namespace ccv {

/// Up to this many taps, unrolling them pays for its compile time.
inline constexpr int64_t maxUnrolledTaps = 16;

enum class SiLUForm : uint8_t {
  /// s / (1 + exp(-s)), with `math.exp`.
  Exp,
  /// A rational exponential that shares the one division. It needs no library
  /// and vectorizes on any target.
  Rational,
  /// s / (1 + 2^(-s * log2(e))), with an approximate `math.exp2`, for a target
  /// that has instructions for that.
  Scaled,
  /// The same with an approximate reciprocal.
  Approximate,
};

/// What is the same for all tiles of a kernel. Tiles that agree on it give the
/// same bits, whatever their shape.
struct Arithmetic {
  Arithmetic(StatefulOp op, bool unrollTaps, bool fma, SiLUForm silu);

  /// Returns how many values the activation's first half leaves to its second.
  int64_t countReduced() const;
  int64_t taps;
  Activation activation;
  /// T. An array of integers holds the bits of a T.
  mlir::Type dataType;
  bool unrollTaps;
  bool fma;
  SiLUForm silu;
  /// Whether every NaN is one that bf16 can hold.
  bool hasShortNaNs;
};

/// Returns the array or element that goes with one tap.
using TapFn = llvm::function_ref<mlir::Value(Index tap)>;

/// The taps before `end` that no earlier run covers.
struct TapRun {
  Index end;
  /// The [tokens, channels] samples that a tap multiplies.
  TapFn samples;
};

/// What changes the weights from one token to the next, as [tokens, channels]
/// arrays or as elements.
struct Deltas {
  explicit operator bool() const { return static_cast<bool>(ofTap); }

  /// Returns those of the taps from `first` on, which then count from 0.
  Deltas dropTaps(Index first) const;

  /// Emits what is added to the weights of one tap.
  std::function<mlir::Value(Index tap)> ofTap;
  /// Multiplies the first tap. Only the dynamic mode has it.
  mlir::Value mask;
};

/// The operands of one tile, as tensors or as memrefs.
struct ConvTile {
  /// More than one where the samples lie in several arrays. The last ends at K.
  llvm::ArrayRef<TapRun> runs;
  /// The [channels] weights of a tap.
  TapFn weights;
  /// [channels], or null.
  mlir::Value bias;
  /// Provides [tokens, channels] f32 scratch. Only looped taps need it.
  llvm::function_ref<mlir::Value()> getScratch;
  /// [tokens, channels].
  mlir::Value output;
  /// Whether `output` is f32 scratch that takes the bare sums, for a later
  /// buildFinishTile.
  bool stopAtSums = false;
  Deltas deltas;
};

/// Emits `output = activation(bias + sum over k of weights(k) * samples(k))` as
/// linalg ops, and returns the written output. The sum is in f32 and in
/// ascending k, and is rounded once. The dynamic mode has a formula of its own.
mlir::Value buildConvTile(LocBuilder &b, const Arithmetic &arithmetic,
                          const ConvTile &tile);

/// Emits `sums = start + ` the products of a few taps, for a filter that is
/// summed in parts. `start` may be null, and `sums` is f32 scratch.
void buildAddTaps(LocBuilder &b, const Arithmetic &arithmetic, int64_t count,
                  TapFn weights, TapFn samples, mlir::Value start,
                  mlir::Value sums, const Deltas &deltas = {});

/// Emits one element of such a tile, as scalar ops. `bias` may be null.
mlir::Value buildConvElement(LocBuilder &b, const Arithmetic &arithmetic,
                             mlir::Value bias, TapFn weight, TapFn sample,
                             const Deltas &deltas);

/// Returns where a tap's delta is among those of one token and group. The
/// dynamic mode has them newest first.
Index getDeltaIndex(StatefulOp op, Index tap);

/// Emits `output = activation(sums)`, rounded unless `output` is of f32.
/// `reduced` may hold what buildReduceTile has made of the same sums.
mlir::Value buildFinishTile(LocBuilder &b, const Arithmetic &arithmetic,
                            mlir::Value sums, mlir::Value output,
                            mlir::ValueRange reduced = {});

/// Emits the first half of the activation, for a loop that spreads the halves
/// over two iterations. `reduced` is countReduced() tiles of f32.
void buildReduceTile(LocBuilder &b, const Arithmetic &arithmetic,
                     mlir::Value sums, mlir::ValueRange reduced);

/// Emits `to = upstream * activation'(sums)`, which is the gradient of the
/// sums. `to` is of f32. Without an activation, `sums` may be null.
mlir::Value buildSlopeTile(LocBuilder &b, const Arithmetic &arithmetic,
                           mlir::Value sums, mlir::Value upstream,
                           mlir::Value to);

/// Emits `sum + weight * sample` for scalars, in f32.
mlir::Value buildAddTap(LocBuilder &b, const Arithmetic &arithmetic,
                        mlir::Value sum, mlir::Value weight,
                        mlir::Value sample);

/// Emits `to = from`, rounded, where `from` is an array of f32.
mlir::Value buildRoundTile(LocBuilder &b, const Arithmetic &arithmetic,
                           mlir::Value from, mlir::Value to);

/// Emits `to = from`, where `to` is an array of f32.
mlir::Value buildWidenTile(LocBuilder &b, const Arithmetic &arithmetic,
                           mlir::Value from, mlir::Value to);

/// Emits `to = from` for samples, which are widened only if `to` needs that.
mlir::Value buildCopySamples(LocBuilder &b, const Arithmetic &arithmetic,
                             mlir::Value from, mlir::Value to);

} // namespace ccv

#endif // CCV_EMIT_ARITHMETIC_H
