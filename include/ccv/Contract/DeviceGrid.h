//===- DeviceGrid.h - How a call is spread over a GPU -----------*- C++ -*-===//
//
// A grid has blocks of channels along x, and rows along y and z:
//
//   - a row for each sequence, which computes its head and its new state;
//   - a row for each tile of the input, which computes the tokens in no head;
//   - a few rows that check the R rules.
//
// The runtime plans a grid on integers, and ccv-cuda-pipeline plans it as IR.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_CONTRACT_DEVICEGRID_H
#define CCV_CONTRACT_DEVICEGRID_H

#include "ccv/Contract/GradientScratch.h"
#include <algorithm>
#include <array>
#include <cstdint>

namespace ccv {

inline constexpr int64_t warpSize = 32;
/// The most blocks along y, and along z.
inline constexpr int64_t maxGridRows = 65535;
/// The 1 of `GridParameters::sequencesPerToken`.
inline constexpr int64_t fixedPointOne = int64_t{1} << 32;

/// What a kernel was compiled for, as far as its grid depends on that.
struct DeviceGeometry {
  int64_t maxThreadsPerBlock = warpSize;
  int64_t channelsPerThread = 1;
  int64_t maxTileLength = 1;
  /// The leading tokens of a sequence that its own row computes.
  int64_t headLength = 0;
  /// Where the first tile starts.
  int64_t firstTiledToken = 0;
  /// Tiles get shorter until each multiprocessor has this many warps.
  int64_t warpsPerMultiprocessor = 1;
  /// The threads that check a sequence. They share its comparisons for R5.
  int64_t checkersPerSequence = 1;
  /// Tiles never get shorter than this.
  int64_t minTileLength = 1;
  /// If tokens are adjacent, a warp's lanes have a tile each. So many rows of
  /// the grid then share their tiles, and each takes a part of the channels.
  int64_t tilesPerWarp = 1;
  /// Where most sequences are padding, one row looks at several.
  int64_t sequencesPerRow = 1;
  /// 1 if it can wait for the kernel before it by itself.
  int64_t canStartEarly = 0;
  /// 1 for a gradient that goes by Strands.
  int64_t hasStrands = 0;
};

/// What a kernel takes after its operands, so that no thread has to divide.
template <typename Int>
struct GridParameters {
  static constexpr unsigned count = 5;
  std::array<Int, count> list() const {
    return {tileLength, numTiles, meanLength, sequencesPerToken, startsEarly};
  }

  Int tileLength, numTiles;
  /// N / B and B / N. A thread guesses from these where a sequence lies.
  Int meanLength, sequencesPerToken;
  /// 1 if it must then do so.
  Int startsEarly = 0;
};

/// The same for a gradient, whose kernel is launched for each of its steps.
template <typename Int>
struct GradientParameters {
  static constexpr unsigned count = 5;
  std::array<Int, count> list() const {
    return {step, strands.perTile, strands.length, strands.numTiles,
            lanesPerStrand};
  }

  Int step;
  Strands<Int> strands;
  Int lanesPerStrand;
};

template <typename Int, typename Parameters = GridParameters<Int>>
struct DeviceGrid {
  std::array<Int, 3> blocks;
  Int threadsPerBlock;
  Parameters parameters;
};

/// Blocks shrink until each multiprocessor has one that is sure to have work.
template <typename Int>
Int chooseWarpsPerBlock(const DeviceGeometry &geometry, Int multiprocessors,
                        Int busyRows, Int warpsPerRow) {
  using std::max;
  using std::min;
  Int most = min(Int(geometry.maxThreadsPerBlock / warpSize), warpsPerRow);
  return max(min(busyRows * warpsPerRow / multiprocessors, most), Int(1));
}

template <typename Int>
DeviceGrid<Int> planGrid(const DeviceGeometry &geometry, Int multiprocessors,
                         Int tokens, Int sequences, Int channels) {
  using std::max;
  using std::min;
  auto atLeast = [](int64_t least, Int value) -> Int {
    return max(value, Int(least));
  };
  auto divideUp = [](Int lhs, Int rhs) { return (lhs + rhs - 1) / rhs; };

  Int sequenceRows = divideUp(sequences, geometry.sequencesPerRow);

  // A long tile reads less twice, and a short one ends sooner.
  Int warpsPerRow = divideUp(channels, warpSize * geometry.channelsPerThread);
  Int wantedWarps =
      atLeast(1, (multiprocessors * geometry.warpsPerMultiprocessor) -
                     (sequenceRows * warpsPerRow));
  Int tiled = atLeast(0, tokens - geometry.firstTiledToken);
  Int tileLength =
      min(atLeast(geometry.minTileLength, tiled * warpsPerRow / wantedWarps),
          Int(geometry.maxTileLength));
  Int numTiles = divideUp(tiled, tileLength * geometry.tilesPerWarp) *
                 geometry.tilesPerWarp;

  Int pastHeads = atLeast(0, tokens - (sequenceRows * geometry.headLength));
  Int warpsPerBlock = chooseWarpsPerBlock<Int>(
      geometry, multiprocessors, sequenceRows + (pastHeads / tileLength),
      warpsPerRow);
  Int blocksPerRow = divideUp(warpsPerRow, warpsPerBlock);
  Int threads = warpsPerBlock * warpSize;

  // An empty batch has its offsets checked too.
  Int checkRows = atLeast(1, divideUp(sequences * geometry.checkersPerSequence,
                                      blocksPerRow * threads));
  Int rows = sequenceRows + numTiles + checkRows;
  Int layers = divideUp(rows, maxGridRows);
  return {{blocksPerRow, divideUp(rows, layers), layers},
          threads,
          {tileLength, numTiles, tokens / atLeast(1, sequences),
           divideUp(sequences * fixedPointOne, atLeast(1, tokens))}};
}

/// In step 0, a row has a tile, and a few last rows check the R rules. In step
/// 1 it adds up one row of all tiles' sums, with a thread for each channel.
template <typename Int>
DeviceGrid<Int, GradientParameters<Int>>
planGradientGrid(const DeviceGeometry &geometry, int64_t step,
                 Int multiprocessors, Int tokens, Int sequences, Int channels,
                 int64_t taps) {
  auto divideUp = [](Int lhs, Int rhs) { return (lhs + rhs - 1) / rhs; };
  Strands<Int> strands =
      geometry.hasStrands
          ? planStrands(tokens, taps)
          : Strands<Int>{1, 0, countGradientTiles(tokens, sequences, taps)};
  Int rows = step == 0 ? strands.numTiles : Int(taps + 1);
  Int threadsPerRow =
      step == 0
          ? divideUp(channels, geometry.channelsPerThread) * strands.perTile
          : channels;
  Int threads =
      warpSize * chooseWarpsPerBlock<Int>(geometry, multiprocessors, rows,
                                          divideUp(threadsPerRow, warpSize));
  Int blocksPerRow = divideUp(threadsPerRow, threads);
  if (step == 0)
    rows = rows + divideUp(sequences, blocksPerRow * threads);
  Int layers = divideUp(rows, maxGridRows);
  return {{blocksPerRow, divideUp(rows, layers), layers},
          threads,
          {step, strands, warpSize / strands.perTile}};
}

} // namespace ccv

#endif // CCV_CONTRACT_DEVICEGRID_H
