//===- Bands.cpp - A few rows along the channels --------------------------===//

#include "Strategies.h"

using namespace ccv;
using namespace mlir;

/// With one row, a tile needs more channels to keep the core busy.
static int64_t getWideLanes(const WorkItem &item) {
  CPUScheduleAttr schedule = item.schedule;
  if (schedule.getAlongTime() || item.arithmetic.taps > schedule.getWideTaps())
    return item.lanes;
  return schedule.getWideTiles() * item.lanes;
}

/// Returns the rows of `count` taps of `token`, from `firstTap` on.
static SmallVector<Samples, 0> findRows(WorkItem &item, const Piece &piece,
                                        Index token, Index firstTap,
                                        int64_t count) {
  return llvm::map_to_vector<0>(llvm::seq(count), [&](int64_t row) {
    return item.findRow(piece.sequence,
                        token +
                            ((firstTap + row) * item.dilation - item.history));
  });
}

/// Returns some channels of `rows` as one tile of f32, after `numSpare` rows.
static Value stage(WorkItem &item, ArrayRef<Samples> rows, Span inBlock,
                   int64_t numSpare = 0) {
  LocBuilder &b = item.b;
  int64_t count = *inBlock.size.getConstant();
  Value staged = item.tiles.allocate(
      {numSpare + static_cast<int64_t>(rows.size()), count}, b.getF32Type());
  for (auto [index, row] : llvm::enumerate(rows)) {
    Value samples = item.tiles.loadSamples(row, inBlock);
    buildWidenTile(b, item.arithmetic, samples,
                   getSlice(b, staged, {Index(numSpare + index), {0, count}}));
  }
  return staged;
}

/// A last tile that overlaps the one before it has columns of its own.
static Value getCarried(WorkItem &item, Span inBlock) {
  inBlock.begin = ceilDiv(inBlock.begin, item.lanes) * item.lanes;
  return getSlice(item.b, item.carried,
                  {{0, item.arithmetic.taps - 1}, inBlock});
}

/// Stages the carried samples and then `rows`, and carries the last ones on.
static Value stageAfterCarried(WorkItem &item, ArrayRef<Samples> rows,
                               Span inBlock) {
  LocBuilder &b = item.b;
  int64_t numCarried = item.arithmetic.taps - 1;
  Value staged = stage(item, rows, inBlock, numCarried);
  Value carried = getCarried(item, inBlock);
  Span all(0, inBlock.size);
  buildCopy(b, carried, getSlice(b, staged, {{0, numCarried}, all}));
  buildCopy(b, getSlice(b, staged, {{Index(rows.size()), numCarried}, all}),
            carried);
  return staged;
}

static void emitBand(WorkItem &item, const Piece &piece, Index token,
                     int64_t rows) {
  LocBuilder &b = item.b;
  const Arithmetic &arithmetic = item.arithmetic;
  int64_t dilation = item.dilation;
  // Unrolled taps share their rows, which are found outside the loop.
  SmallVector<Samples, 0> shared;
  if (item.carried)
    for (int64_t row : llvm::seq(rows))
      shared.push_back(
          {piece.sequence, token + (row * dilation), item.firstChannel});
  else if (arithmetic.unrollTaps)
    shared = findRows(item, piece, token, 0, arithmetic.taps - 1 + rows);

  auto emitTile = [&](Span inBlock) {
    int64_t count = *inBlock.size.getConstant();
    Value staged;
    if (item.carried)
      staged = stageAfterCarried(item, shared, inBlock);
    else if (!shared.empty())
      staged = stage(item, shared, inBlock);
    auto samples = [&](Index tap) {
      return staged ? getSlice(b, staged, {{tap, rows}, {0, count}})
                    : stage(item, findRows(item, piece, token, tap, rows),
                            inBlock);
    };
    auto weights = [&](Index tap) {
      return item.getPackedWeights(tap, inBlock);
    };
    Value sums = item.tiles.allocate({rows, count}, b.getF32Type());
    buildConvTile(b, arithmetic,
                  {TapRun{arithmetic.taps, samples}, weights,
                   item.getPackedBias(inBlock), [&] { return sums; }, sums,
                   /*stopAtSums=*/true});
    // For all rows at once, SiLU would run out of registers.
    int64_t step = item.schedule.getFinishRows();
    for (int64_t row = 0; row < rows; row += step) {
      int64_t size = std::min(rows - row, step);
      Value part = getSlice(b, sums, {{row, size}, {0, count}});
      Span tokens(token + (row * dilation), size, dilation);
      item.tiles.storeResults(
          {piece.sequence, tokens, item.toChannels(inBlock)},
          [&](Value output) { buildFinishTile(b, arithmetic, part, output); });
    }
  };
  int64_t widest = rows == 1 ? getWideLanes(item) : item.lanes;
  auto locate = [&](Span inBlock) {
    return Results{
        piece.sequence, {token, rows, dilation}, item.toChannels(inBlock)};
  };
  item.forEachResultSpan(piece.from, item.numChannels, {widest, item.lanes},
                         locate, emitTile);
}

/// Emits every d-th token from `first` on. Only those share their samples.
static void emitCarryingBands(WorkItem &item, const Piece &piece, Index first) {
  LocBuilder &b = item.b;
  SmallVector<Samples, 0> past =
      findRows(item, piece, first, 0, item.arithmetic.taps - 1);
  item.forEachSpan(piece.from, item.numChannels, item.lanes, [&](Span inBlock) {
    buildCopy(b, stage(item, past, inBlock), getCarried(item, inBlock));
  });
  if (int64_t rows = item.schedule.getRows(); rows > 1) {
    Index count = ceilDiv(piece.end - first, item.dilation);
    Index split = first + roundDown(count, rows) * item.dilation;
    buildFor(b, first, split, rows * item.dilation,
             [&](Index token) { emitBand(item, piece, token, rows); });
    first = split;
  }
  buildFor(b, first, piece.end, item.dilation,
           [&](Index token) { emitBand(item, piece, token, 1); });
}

Index ccv::roundToBands(const WorkItem &item, const Sequence &sequence,
                        Index token) {
  int64_t group = item.schedule.getRows() * item.dilation;
  return min(ceilDiv(token, group) * group, sequence.length);
}

void ccv::emitBands(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  Index begin = piece.begin;
  if (item.carried) {
    buildFor(b, begin, min(begin + item.dilation, piece.end), 1,
             [&](Index first) { emitCarryingBands(item, piece, first); });
    return;
  }
  // The rows of a band are a dilation apart, so that they share their samples.
  if (int64_t rows = item.schedule.getRows(); rows > 1) {
    Index split = begin + roundDown(piece.end - begin, rows * item.dilation);
    buildFor(b, begin, split, rows * item.dilation, [&](Index group) {
      buildFor(b, 0, item.dilation, 1, [&](Index phase) {
        emitBand(item, piece, group + phase, rows);
      });
    });
    begin = split;
  }
  buildFor(b, begin, piece.end, 1,
           [&](Index token) { emitBand(item, piece, token, 1); });
}
