//===- AlongTime.cpp - Registers that hold tokens -------------------------===//

#include "../../Shuffles.h"
#include "../ResultPipeline.h"
#include "Strategies.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace ccv;
using namespace mlir;

static int64_t getTileLength(const WorkItem &item) {
  return item.plan.schedule.getTimeTiles() * item.plan.lanes;
}

namespace {

/// Emits the tokens of a piece, which fill a tile, one channel after another.
class TimeEmitter {
public:
  /// With `hasHead`, an i1, the piece starts with a tile that reads the state.
  TimeEmitter(WorkItem &whole, const Piece &piece, Value hasHead)
      : length(getTileLength(whole)), item(whole, whole.plan.inPairs(length)),
        b(item.b), piece(piece), sequence(piece.sequence), hasHead(hasHead),
        // What the last tile repeats must be stored, before it can be undone.
        pipeline(item, {sequence, {piece.begin, length}, Index(0)},
                 item.tiles.mayReadOutput() ? 1
                                            : item.plan.schedule.getStages()) {}

  void emit() {
    buildFor(b, 0, item.numChannels, 1, [&](Index at) { emitChannel(at); });
    pipeline.drain();
  }

private:
  void emitChannel(Index at) {
    Index channel = item.firstChannel + at;
    const Arithmetic &arithmetic = item.plan.arithmetic;
    auto loadWeight = [&](Index tap) {
      return broadcast(item.operands.getWeights(tap, {channel, 1}));
    };
    SmallVector<Value> loaded;
    for (int64_t tap : llvm::seq(arithmetic.unrollTaps ? arithmetic.taps : 0))
      loaded.push_back(loadWeight(tap));
    auto weights = [&](Index tap) {
      return loaded.empty() ? loadWeight(tap) : loaded[*tap.getConstant()];
    };
    Value bias = item.operands.getBias({channel, 1});
    bias = bias ? broadcast(bias) : bias;

    auto push = [&](Index token, TapFn load) {
      pipeline.push(token, at, [&](Value row) {
        auto samples = [&](Index tap) { return item.widen(load(tap)); };
        Value sums = getSlice(b, row, {Index(0), {0, length}});
        buildConvTile(b, arithmetic,
                      {TapRun{arithmetic.taps, samples}, weights, bias,
                       [&] { return sums; }, sums, /*stopAtSums=*/true,
                       item.loadDeltas({sequence, {token, length}, channel})});
      });
    };

    buildIf(b, hasHead, [&] { emitHead(channel, push); });
    auto emitTile = [&](Span tokens) {
      push(tokens.begin, [&](Index tap) {
        Index first =
            tokens.begin + (tap * item.plan.dilation - item.plan.history);
        return item.tiles.loadSamples({sequence, {first, length}}, channel);
      });
    };
    auto locateUpdated = [&](Span tokens) {
      return item.tiles.locateUpdated({sequence, tokens, channel});
    };
    coverRange(b, item.tiles, select(b, hasHead, length, piece.begin),
               piece.end, length, Tail::Overlap, emitTile, {locateUpdated});
  }

  /// The state lies along time too, so shuffles can put it before the tokens.
  void emitHead(Index channel, function_ref<void(Index, TapFn)> push) {
    int64_t width = *item.op.getStateWidth(), history = item.plan.history;
    Type type = item.operands.getStorageType();
    Value old = item.tiles.allocate(history, type);
    item.tiles.loadOldState(sequence, {width - history, history}, channel, old);
    Value tokens = item.tiles.loadSamples({sequence, {0, length}}, channel);
    Value both = concatenate(b, {readTile(b, tokens), readTile(b, old)});
    push(0, [&](Index tap) {
      int64_t first = (*tap.getConstant() * item.plan.dilation) - history;
      Value samples = item.tiles.allocate(length, type);
      writeRows(b,
                pick(b, both, length,
                     [&](int64_t lane) {
                       return (first + lane + length + history) %
                              (length + history);
                     }),
                samples);
      return samples;
    });

    buildIf(b, sequence.writesState, [&] {
      Span last(sequence.length - width, width);
      buildCopy(b, item.tiles.loadSamples({sequence, last}, channel),
                item.operands.getNewState(sequence, {0, width}, channel));
    });
  }

  Value allocateTile() { return item.tiles.allocate(length, b.getF32Type()); }

  Value broadcast(Value coefficient) {
    Value widened =
        buildWidenTile(b, item.plan.arithmetic, coefficient,
                       item.tiles.allocateLike(coefficient, b.getF32Type()));
    return getWrittenArray(linalg::FillOp::create(
        b, loadElement(b, widened, Index(0)), allocateTile()));
  }

  int64_t length;
  WorkItem item;
  LocBuilder &b;
  const Piece &piece;
  const Sequence &sequence;
  Value hasHead;
  ResultPipeline pipeline;
};

} // namespace

/// Whether one tile holds the head, and its taps are known shuffles of T.
static bool fitsHeadInTile(WorkItem &item) {
  return item.plan.schedule.getAlongTime() && item.window &&
         item.plan.arithmetic.unrollTaps && item.op.getStateWidth() &&
         item.plan.history > 0 && !item.op.hasCursor() &&
         !item.op.hasWidePool() && !item.op.hasTrees() &&
         *item.op.getStateWidth() <= getTileLength(item);
}

Value ccv::canRunAllAlongTime(WorkItem &item, const Sequence &sequence) {
  if (!fitsHeadInTile(item))
    return getBool(item.b, false);
  // The last tile may overlap the first, but must not need the state.
  return isAtMost(item.b, getTileLength(item) + item.plan.history,
                  sequence.length);
}

void ccv::emitAllAlongTime(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  int64_t length = getTileLength(item);
  // Neighbouring items meet after a whole tile that has another after it.
  auto round = [&](Index token) {
    Index end = piece.sequence.length;
    token = ceilDiv(max(token, 1), length) * length;
    return select(b, isAtMost(b, token + length, end), token, end);
  };
  Piece rounded = piece.withTokens(
      select(b, piece.isOwner, 0, round(piece.begin)), round(piece.end));
  buildIf(b, isLess(b, rounded.begin, rounded.end),
          [&] { TimeEmitter(item, rounded, piece.isOwner).emit(); });
}

void ccv::emitAlongTime(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  // Only short sequences are left then.
  if (fitsHeadInTile(item)) {
    emitBands(item, piece);
    return;
  }

  // Bands take the head, and a body that is shorter than a tile.
  Index body = min(
      max(piece.begin, roundToBands(item, piece.sequence,
                                    item.operands.countHead(piece.sequence))),
      piece.end);
  body = select(b, isAtMost(b, getTileLength(item), piece.end - body), body,
                piece.end);
  Piece rest = piece.withTokens(body, piece.end);
  buildIf(b, isLess(b, body, piece.end),
          [&] { TimeEmitter(item, rest, getBool(b, false)).emit(); });
  emitBands(item, piece.withTokens(piece.begin, body));
}
