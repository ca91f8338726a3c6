//===- GradientScratch.h - How a gradient is summed -------------*- C++ -*-===//
//
// Each tile of positions has f32 rows of its own, in which it sums the weights'
// and the bias's gradients, and a second step adds those in order. The tiles
// depend on N, B and K alone, and so do the bits. The runtime works this out on
// integers, and the pipelines as IR.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_CONTRACT_GRADIENTSCRATCH_H
#define CCV_CONTRACT_GRADIENTSCRATCH_H

#include "ccv/Contract/Operands.h"
#include <algorithm>

namespace ccv {

/// With more taps, what a tile keeps between two tokens does not fit a GPU's
/// registers, and is in its rows.
inline constexpr int64_t maxLocalGradientTaps = 16;

/// One for each tap and one for the bias, and with many taps one more for each.
constexpr int64_t countScratchRows(int64_t taps) {
  return taps + 1 + (taps > maxLocalGradientTaps ? taps : 0);
}

/// So many that the scratch is a sixteenth of an input of 16 bits.
constexpr int64_t getGradientTileSize(int64_t taps) {
  return 32 * countScratchRows(taps);
}

/// No fewer than Positions makes of that size. ccvCountScratch says the same,
/// and users' programs have that compiled in. So this may never grow.
template <typename Int>
Int countGradientTiles(Int tokens, Int sequences, int64_t taps) {
  using std::max;
  int64_t size = getGradientTileSize(taps);
  return max((tokens + sequences + (size / 2)) / size, Int(1));
}

/// With a longer history, a GPU's thread cannot hold the samples of a step.
inline constexpr int64_t maxStrandHistory = 15;

/// Up to that, a GPU's tile is a few *strands*: runs of the input's rows, which
/// one thread each sums from last to first. A warp then adds them in pairs.
template <typename Int>
struct Strands {
  /// A power of two.
  Int perTile;
  Int length, numTiles;
};

template <typename Int>
Strands<Int> planStrands(Int tokens, int64_t taps) {
  using std::max;
  using std::min;
  auto divideUp = [](Int lhs, Int rhs) { return (lhs + rhs - 1) / rhs; };
  auto isUnder = [](Int value, int64_t limit) -> Int {
    return min((limit - 1) / value, Int(1));
  };
  // A small call has more of them, to have enough warps for a whole GPU.
  Int tiles = countGradientTiles(tokens, Int(0), taps);
  Int perTile = 4 + (4 * isUnder(tiles, 8)) + (8 * isUnder(tiles, 2));
  // If tokens are adjacent, a strand is then whole sectors, or one word.
  Int count = max(tokens, Int(1));
  Int least = divideUp(count, tiles * perTile);
  Int length = (16 * divideUp(least, 16)) - (8 * isUnder(least, 9));
  return {perTile, length, divideUp(count, perTile * length)};
}

/// X, in elements.
template <typename Int>
Int countScratch(Int tokens, Int sequences, Int channels, int64_t taps) {
  return countGradientTiles(tokens, sequences, taps) * countScratchRows(taps) *
         channels;
}

/// Whether a gradient op that `has` these operands takes the second step.
template <typename Has>
bool sumsOverTokens(Has has) {
  return has(Operand::WeightGrad) || has(Operand::BiasGrad);
}

template <typename Has>
bool needsScratch(int64_t taps, Has has) {
  return sumsOverTokens(has) || taps > maxLocalGradientTaps;
}

/// Whether an op or a call needs scratch that it has not been given.
template <typename Has>
bool lacksScratch(OpKind kind, int64_t taps, Has has) {
  return kind == OpKind::Grad && !has(Operand::Scratch) &&
         needsScratch(taps, has);
}

} // namespace ccv

#endif // CCV_CONTRACT_GRADIENTSCRATCH_H
