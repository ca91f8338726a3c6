//===- AlongTime.cpp - Registers of tokens --------------------------------===//

#include "Strategies.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace ccv;
using namespace mlir;

static void emitTile(WorkItem &item, const Sequence &sequence, Span tokens,
                     Index inBlock, Index channel) {
  LocBuilder &b = item.b;
  int64_t taps = item.arithmetic.taps;
  auto allocate = [&] {
    return item.tiles.allocate(*tokens.size.getConstant(), b.getF32Type());
  };
  auto broadcast = [&](Value element) {
    Value coefficient = loadElement(b, element, Index(0));
    return getWrittenArray(linalg::FillOp::create(b, coefficient, allocate()));
  };
  auto weights = [&](Index tap) {
    return broadcast(item.getPackedWeights(tap, {inBlock, 1}));
  };
  auto samples = [&](Index tap) {
    Index first = tokens.begin + (tap * item.dilation - item.history);
    return item.tiles.loadSamples({sequence, {first, tokens.size}}, channel);
  };
  Value bias = item.getPackedBias({inBlock, 1});
  bias = bias ? broadcast(bias) : bias;
  item.tiles.storeResults({sequence, tokens, channel}, [&](Value output) {
    buildConvTile(b, item.arithmetic,
                  {TapRun{taps, samples}, weights, bias, allocate, output});
  });
}

void ccv::emitAlongTime(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  int64_t narrow = item.schedule.getTimeTiles() * item.lanes;
  // Bands take the head, and a body that is shorter than a tile.
  Index body =
      min(max(piece.begin, roundToBands(item, piece.sequence, item.history)),
          piece.end);
  body = select(b, isAtMost(b, narrow, piece.end - body), body, piece.end);
  buildIf(b, isLess(b, body, piece.end), [&] {
    buildFor(b, piece.from, item.numChannels, 1, [&](Index at) {
      Index channel = item.firstChannel + at;
      auto locate = [&](Span tokens) {
        return Results{piece.sequence, tokens, channel};
      };
      item.forEachResultSpan(
          body, piece.end, {2 * narrow, narrow}, locate, [&](Span tokens) {
            emitTile(item, piece.sequence, tokens, at, channel);
          });
    });
  });
  emitBands(item, piece.withTokens(piece.begin, body));
}
