//===- Columns.cpp - Many rows of sums, and a loop over the taps ----------===//
//
// A long filter is bound by its multiply-adds, if their operands are in the
// nearest cache. So the samples of a few channels are staged as f32. A column
// is one register of those channels by many rows, whose sums stay in registers
// while the taps pass.
//
//===----------------------------------------------------------------------===//

#include "../ResultPipeline.h"
#include "../SlotInMemory.h"
#include "Strategies.h"

using namespace ccv;
using namespace mlir;

namespace {

/// Emits the outputs of a strip of channels. Tokens that are a dilation apart
/// share their samples with no others, so each such phase runs by itself.
class ColumnEmitter {
public:
  ColumnEmitter(WorkItem &strip, const Piece &piece)
      : item(strip), plan(strip.plan), b(strip.b), piece(piece),
        sequence(piece.sequence), numPast(plan.arithmetic.taps - 1),
        stripRows(plan.stripRows),
        staged(item.tiles.allocate(
            {numPast + stripRows + plan.rows, plan.stagedChannels + plan.lanes},
            b.getF32Type())) {}

  void emit() {
    item.packCoefficients();
    buildFor(b, piece.begin, min(piece.begin + plan.dilation, piece.end), 1,
             [&](Index first) { emitPhase(first); });
  }

private:
  void emitPhase(Index first) {
    buildIf(b, piece.isOwner, [&] { stageHistory(first); });
    Index total = ceilDiv(piece.end - first, plan.dilation);
    buildFor(b, 0, total, stripRows, [&](Index done) {
      Index token = first + done * plan.dilation;
      Index count = min(total - done, stripRows);
      Value isStart = isEqual(b, done, 0);
      buildIf(b, negate(b, isStart), [&] { carry(); });
      Value needsPast = allOf(b, {isStart, negate(b, piece.isOwner)});
      stageTokens(token, select(b, needsPast, -numPast, 0), count);
      sum(token, count);
      finish(token, count);
    });
  }

  Value getStaged(Span rows, Span inBlock) {
    return getSlice(b, staged, {rows, item.toOwnColumns(inBlock)});
  }

  /// Calls `emit` with each tile of some rows, which have each of `heights` in
  /// turn.
  void forEachTile(Index begin, Index end, ArrayRef<int64_t> heights, Tail tail,
                   function_ref<void(Span, Span)> emit) {
    coverRange(b, item.tiles, begin, end, heights, tail, [&](Span rows) {
      item.forEachSpan(plan.lanes, [&](Span inBlock) { emit(rows, inBlock); });
    });
  }

  void clear(Index begin, Index end) {
    forEachTile(begin, end, 1, Tail::InPlace, [&](Span rows, Span inBlock) {
      buildZeroFill(b, getStaged(rows, inBlock));
    });
  }

  void stageHistory(Index first) {
    SlotInMemory slot(item, sequence);
    int64_t height = slot.hasSamplesInnermost() && plan.dilation == 1
                         ? std::min(plan.chunkRows, numPast)
                         : 1;
    auto stage = [&](Span rows, Span inBlock) {
      Index token = first + (rows.begin - numPast) * plan.dilation;
      Value old = slot.loadHistory(token, height, inBlock);
      item.widen(old, getStaged(rows, inBlock));
    };
    buildIf(
        b, sequence.readsState,
        [&] { forEachTile(0, numPast, height, Tail::Overlap, stage); },
        [&] { clear(0, numPast); });
  }

  /// Tokens that lie along time are transposed, a chunk at a time.
  int64_t getTokenHeight() const {
    return plan.schedule.getAlongTime() ? plan.chunkRows : 1;
  }

  /// The rows count from that of `token`.
  void stageTokens(Index token, Index begin, Index end) {
    forEachTile(
        begin, end, {getTokenHeight(), 1}, Tail::InPlace,
        [&](Span rows, Span inBlock) {
          Span tokens(token + rows.begin * plan.dilation, rows.size,
                      plan.dilation);
          Value samples = item.tiles.loadSamples({sequence, tokens},
                                                 item.toChannels(inBlock));
          item.widen(samples,
                     getStaged({numPast + rows.begin, rows.size}, inBlock));
        });
  }

  void carry() {
    forEachTile(0, numPast, 1, Tail::InPlace, [&](Span row, Span inBlock) {
      buildCopy(b, getStaged({stripRows + row.begin, 1}, inBlock),
                getStaged(row, inBlock));
    });
  }

  /// Replaces the first `count` rows with their sums. No later sum needs them.
  void sum(Index token, Index count) {
    // The last rows go in a lower tile, which takes all lanes to keep as many
    // sums in flight. It may reach past them, where stale bits could be slow.
    int64_t low = std::max<int64_t>(plan.rows / 3, 1);
    clear(numPast + count, numPast + count + (low - 1));
    Index split = roundDown(count, plan.rows);
    item.forEachSpan(plan.lanes, [&](Span inBlock) {
      Index own = item.toOwnColumns(inBlock).begin;
      Index packed = item.toPackedColumns(inBlock).begin;
      int64_t width = plan.registerLanes;
      buildFor(b, 0, split, plan.rows, [&](Index row) {
        prefetch(token + row * plan.dilation, item.toChannels(inBlock).begin);
        buildFor(b, 0, plan.lanes, width, [&](Index lane) {
          sumTile({row, plan.rows}, {own + lane, width},
                  {packed + lane, width});
        });
      });
      buildFor(b, split, count, low, [&](Index row) {
        sumTile({row, low}, {own, plan.lanes}, {packed, plan.lanes});
      });
    });
  }

  /// A strip's rows are too short for the core to see what comes next.
  void prefetch(Index first, Index channel) {
    if (plan.schedule.getAlongTime())
      return;
    first = min(first + (stripRows * plan.dilation),
                piece.end - 1 - ((plan.rows - 1) * plan.dilation));
    for (int64_t row : llvm::seq(plan.rows))
      item.tiles.prefetchSample(sequence, first + (row * plan.dilation),
                                channel);
  }

  void sumTile(Span rows, Span own, Span packed) {
    int64_t height = *rows.size.getConstant(), width = *own.size.getConstant();
    Value sums = item.tiles.allocate({height, width}, b.getF32Type());
    if (Value bias = item.getPackedBias(packed))
      buildWidenTile(b, plan.arithmetic, bias, sums);
    else
      buildZeroFill(b, sums);

    // The taps of a group share their samples. Row by row, few of those are
    // live at a time.
    auto addTaps = [&](Index first, int64_t count) {
      Value samples =
          getSlice(b, staged, {{rows.begin + first, height + count - 1}, own});
      for (int64_t row : llvm::seq(height)) {
        Value sum = getSlice(b, sums, {{row, 1}, {0, width}});
        buildAddTaps(
            b, plan.arithmetic, count,
            [&](Index tap) {
              return item.getPackedWeights(first + tap, packed);
            },
            [&](Index tap) {
              return getSlice(b, samples, {{tap + row, 1}, {0, width}});
            },
            sum, sum);
      }
    };
    int64_t taps = plan.arithmetic.taps;
    int64_t group = std::min(plan.schedule.getTapGroup(), taps);
    int64_t split = taps / group * group;
    buildFor(b, 0, split, group, [&](Index tap) { addTaps(tap, group); });
    if (split < taps)
      addTaps(split, taps - split);
    buildCopy(b, sums, getSlice(b, staged, {rows, own}));
  }

  void finish(Index token, Index count) {
    int64_t height = std::max(getTokenHeight(), plan.schedule.getFinishRows());
    Index split = roundDown(count, height);
    finishRows(token, 0, split, height, plan.schedule.getStages());
    if (height > 1)
      finishRows(token, split, count, 1, /*stages=*/1);
  }

  void finishRows(Index token, Index begin, Index end, int64_t height,
                  int64_t stages) {
    auto getTokens = [&](Index row) {
      return Span(token + row * plan.dilation, height, plan.dilation);
    };
    buildIf(b, isLess(b, begin, end), [&] {
      ResultPipeline pipeline(
          item, {sequence, getTokens(begin), {0, plan.lanes}}, stages);
      buildFor(b, begin, end, height, [&](Index row) {
        Span tokens = getTokens(row);
        pipeline.pushRow(tokens, plan.lanes, [&](Span inBlock, Value sums) {
          buildCopy(b, getStaged({row, height}, inBlock), sums);
        });
      });
      pipeline.drain();
    });
  }

  WorkItem &item;
  const Plan &plan;
  LocBuilder &b;
  const Piece &piece;
  const Sequence &sequence;
  int64_t numPast, stripRows;
  /// Rows of f32: the K - 1 samples before some tokens, and then those.
  Value staged;
};

} // namespace

/// Calls `emit` with each strip of a block as an item of its own. Unlike tiles,
/// strips never overlap: the last one takes the channels that are left.
static void forEachStrip(WorkItem &item, function_ref<void(WorkItem &)> emit) {
  LocBuilder &b = item.b;
  if (!item.plan.decodesByRows) {
    emit(item);
    return;
  }
  int64_t width = item.plan.stagedChannels;
  Index end = item.numChannels - (item.plan.lanes - 1);
  buildFor(b, 0, end, width, [&](Index at) {
    WorkItem strip(item, item.plan);
    strip.firstChannel = item.firstChannel + at;
    strip.numChannels =
        select(b, isLess(b, at + width, end), width, item.numChannels - at);
    buildIf(b, isLess(b, width, end), [&] { strip.dropCoefficients(); });
    emit(strip);
  });
}

void ccv::emitColumns(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  const Sequence &sequence = piece.sequence;
  // The owner takes all the tokens that read the state, even past its tile.
  auto round = [&](Index token) {
    return min(max(token, item.plan.history), sequence.length);
  };
  Piece own = piece.withTokens(select(b, piece.isOwner, 0, round(piece.begin)),
                               round(piece.end));
  forEachStrip(item, [&](WorkItem &strip) {
    buildIf(b, isLess(b, own.begin, own.end),
            [&] { ColumnEmitter(strip, own).emit(); });
    buildIf(b, allOf(b, {piece.isOwner, sequence.writesState}),
            [&] { SlotInMemory(strip, sequence).advance(); });
  });
}
