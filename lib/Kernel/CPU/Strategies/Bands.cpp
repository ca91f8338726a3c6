//===- Bands.cpp - A few rows along the channels --------------------------===//

#include "../ResultPipeline.h"
#include "../Streaming.h"
#include "Strategies.h"

#include "ccv/Kernel/Storage.h"

using namespace ccv;
using namespace mlir;

/// With one row and no pipeline, a tile needs more channels to keep the core
/// busy.
static int64_t getWideLanes(WorkItem &item) {
  CPUScheduleAttr schedule = item.plan.schedule;
  if (item.plan.isNarrow || schedule.getAlongTime() || item.op.getDeltas() ||
      item.plan.arithmetic.taps > schedule.getWideTaps())
    return item.plan.lanes;
  return schedule.getWideTiles() * item.plan.lanes;
}

/// Returns the rows of `count` taps of `token`, from `firstTap` on.
static SmallVector<Samples, 0> findRows(WorkItem &item,
                                        const Sequence &sequence, Index token,
                                        Index firstTap, int64_t count) {
  return llvm::map_to_vector<0>(llvm::seq(count), [&](int64_t row) {
    return item.findRow(
        sequence,
        token + ((firstTap + row) * item.plan.dilation - item.plan.history));
  });
}

namespace {

/// Finds the samples of a band. Its tokens share those that they can, but in a
/// tree each has its own.
class BandSamples {
public:
  BandSamples(WorkItem &item, const Sequence &sequence, Index token,
              int64_t rows)
      : item(item), sharing(item.op.hasTrees() ? 1 : rows) {
    for (int64_t row = 0; row < rows; row += sharing)
      contexts.push_back(item.operands.findContext(
          sequence, token + (row * item.plan.dilation)));
  }

  /// Returns the rows of `count` taps, from `firstTap` on.
  SmallVector<Samples, 0> find(Index firstTap, int64_t count) const {
    SmallVector<Samples, 0> found;
    for (const auto &[context, place] : contexts)
      found.append(
          findRows(item, context, place, firstTap, count - 1 + sharing));
    return found;
  }

private:
  WorkItem &item;
  /// How many tokens have one context.
  int64_t sharing;
  SmallVector<std::pair<Sequence, Index>, 0> contexts;
};

} // namespace

/// Returns some channels of `rows` as one tile of f32, after `numSpare` rows.
static Value stage(WorkItem &item, ArrayRef<Samples> rows, Span inBlock,
                   int64_t numSpare = 0) {
  LocBuilder &b = item.b;
  int64_t count = *inBlock.size.getConstant();
  Value staged = item.tiles.allocate(
      {numSpare + static_cast<int64_t>(rows.size()), count}, b.getF32Type());
  for (auto [index, row] : llvm::enumerate(rows)) {
    Value samples = item.tiles.loadSamples(row, inBlock);
    item.widen(samples,
               getSlice(b, staged, {Index(numSpare + index), {0, count}}));
  }
  return staged;
}

static Value getCarried(WorkItem &item, Span inBlock) {
  return getSlice(
      item.b, item.carried,
      {{0, item.plan.arithmetic.taps - 1}, item.toOwnColumns(inBlock)});
}

/// Stages the carried samples and then `rows`, and carries the last ones on.
static Value stageAfterCarried(WorkItem &item, ArrayRef<Samples> rows,
                               Span inBlock) {
  LocBuilder &b = item.b;
  int64_t numCarried = item.plan.arithmetic.taps - 1;
  Value staged = stage(item, rows, inBlock, numCarried);
  Value carried = getCarried(item, inBlock);
  Span all(0, inBlock.size);
  buildCopy(b, carried, getSlice(b, staged, {{0, numCarried}, all}));
  buildCopy(b, getSlice(b, staged, {{Index(rows.size()), numCarried}, all}),
            carried);
  return staged;
}

/// Returns the deltas of a band as f32: a column for each tap of each group
/// that the item has channels of.
static Value widenDeltas(WorkItem &item, const Sequence &sequence,
                         Span tokens) {
  LocBuilder &b = item.b;
  int64_t taps = item.plan.arithmetic.taps,
          size = item.op.getContractAttributes().groupSize;
  Value columns =
      item.tiles.allocate({*tokens.size.getConstant(),
                           ((item.plan.stagedChannels / size) + 2) * taps},
                          b.getF32Type());
  Index first = item.firstChannel / size;
  Index end = ceilDiv(item.firstChannel + item.numChannels, size);
  buildFor(b, first, end, 1, [&](Index group) {
    for (int64_t row : llvm::seq(*tokens.size.getConstant()))
      buildWidenTile(
          b, item.plan.arithmetic,
          item.operands.getTapDeltas(sequence, tokens.begin + tokens.step * row,
                                     group),
          getSlice(b, columns, {Index(row), {(group - first) * taps, taps}}));
  });
  return columns;
}

static Deltas getWidenedDeltas(WorkItem &item, Value columns, Span channels) {
  int64_t size = item.op.getContractAttributes().groupSize;
  Index first = (channels.begin / size - item.firstChannel / size) *
                item.plan.arithmetic.taps;
  return {[&b = item.b, columns, channels, first](Index tap) {
    return viewRepeated(
        b,
        getSlice(b, columns, {{0, getSize(b, columns, 0)}, {first + tap, 1}}),
        *channels.size.getConstant());
  }};
}

static void emitBand(WorkItem &item, const Piece &piece, Index token,
                     int64_t rows, ResultPipeline &pipeline) {
  LocBuilder &b = item.b;
  const Arithmetic &arithmetic = item.plan.arithmetic;
  int64_t dilation = item.plan.dilation;
  BandSamples band(item, piece.sequence, token, rows);
  // The rows of unrolled taps are found outside the loop.
  SmallVector<Samples, 0> shared;
  if (item.carried)
    for (int64_t row : llvm::seq(rows))
      shared.push_back(
          {piece.sequence, token + (row * dilation), item.firstChannel});
  else if (arithmetic.unrollTaps)
    shared = band.find(0, arithmetic.taps);
  int64_t step = item.op.hasTrees() && rows > 1 ? arithmetic.taps : 1;

  Span tokens(token, rows, dilation);
  Value widened = item.plan.widensDeltas
                      ? widenDeltas(item, piece.sequence, tokens)
                      : Value();
  auto loadDeltas = [&](Span channels) {
    return widened ? getWidenedDeltas(item, widened, channels)
                   : item.loadDeltas({piece.sequence, tokens, channels});
  };
  auto sum = [&](Span inBlock, Value sums) {
    int64_t count = *inBlock.size.getConstant();
    Value staged;
    if (item.carried)
      staged = stageAfterCarried(item, shared, inBlock);
    else if (!shared.empty())
      staged = stage(item, shared, inBlock);
    auto samples = [&](Index tap) {
      return staged ? getSlice(b, staged, {{tap, rows, step}, {0, count}})
                    : stage(item, band.find(tap, 1), inBlock);
    };
    Span columns = item.toPackedColumns(inBlock);
    auto weights = [&](Index tap) {
      return item.getPackedWeights(tap, columns);
    };
    buildConvTile(b, arithmetic,
                  {TapRun{arithmetic.taps, samples}, weights,
                   item.getPackedBias(columns), [&] { return sums; }, sums,
                   /*stopAtSums=*/true, loadDeltas(item.toChannels(inBlock))});
  };
  int64_t widest = rows == 1 && pipeline.hasOneStage() ? getWideLanes(item)
                                                       : item.plan.lanes;
  pipeline.pushRow(tokens, {widest, item.plan.lanes}, sum);
}

/// Emits the bands that start at every `step`-th token of a piece, and at the
/// `numPhases` - 1 tokens after each. The rows of a band are a dilation apart,
/// so that they share their samples.
static void emitRun(WorkItem &item, const Piece &piece, int64_t rows,
                    int64_t step, int64_t numPhases) {
  LocBuilder &b = item.b;
  buildIf(b, isLess(b, piece.begin, piece.end), [&] {
    Span tokens(piece.begin, rows, item.plan.dilation);
    ResultPipeline pipeline(
        item, {piece.sequence, tokens, {0, item.plan.lanes}},
        item.plan.isNarrow && rows == 1 ? 1 : item.plan.schedule.getStages());
    auto emit = [&](bool streams) {
      pipeline.setStreams(streams);
      buildFor(b, piece.begin, piece.end, step, [&](Index group) {
        buildFor(b, 0, numPhases, 1, [&](Index phase) {
          emitBand(item, piece, group + phase, rows, pipeline);
        });
      });
      pipeline.setStreams(false);
    };
    // Single rows are only what is left over.
    rows == item.plan.rows ? withOutputStreamed(item, emit) : emit(false);
    pipeline.drain();
  });
}

/// Emits every d-th token from `first` on. Only those share their samples.
static void emitCarryingBands(WorkItem &item, const Piece &piece, Index first) {
  LocBuilder &b = item.b;
  SmallVector<Samples, 0> past =
      findRows(item, piece.sequence, first, 0, item.plan.arithmetic.taps - 1);
  item.forEachSpan(item.plan.lanes, [&](Span inBlock) {
    buildCopy(b, stage(item, past, inBlock), getCarried(item, inBlock));
  });
  if (int64_t rows = item.plan.rows; rows > 1) {
    Index count = ceilDiv(piece.end - first, item.plan.dilation);
    Index split = first + roundDown(count, rows) * item.plan.dilation;
    emitRun(item, piece.withTokens(first, split), rows,
            rows * item.plan.dilation, 1);
    first = split;
  }
  emitRun(item, piece.withTokens(first, piece.end), 1, item.plan.dilation, 1);
}

Index ccv::roundToBands(const WorkItem &item, const Sequence &sequence,
                        Index token) {
  int64_t group = item.plan.rows * item.plan.dilation;
  return min(ceilDiv(token, group) * group, sequence.length);
}

void ccv::emitBands(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  Index begin = piece.begin;
  if (item.carried) {
    buildFor(b, begin, min(begin + item.plan.dilation, piece.end), 1,
             [&](Index first) { emitCarryingBands(item, piece, first); });
    return;
  }
  if (int64_t rows = item.plan.rows; rows > 1) {
    Index split =
        begin + roundDown(piece.end - begin, rows * item.plan.dilation);
    emitRun(item, piece.withTokens(begin, split), rows,
            rows * item.plan.dilation, item.plan.dilation);
    begin = split;
  }
  emitRun(item, piece.withTokens(begin, piece.end), 1, 1, 1);
}
