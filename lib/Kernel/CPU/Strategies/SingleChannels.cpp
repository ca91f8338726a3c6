//===- SingleChannels.cpp - One channel at a time -------------------------===//

#include "Strategies.h"

using namespace ccv;
using namespace mlir;

void ccv::emitSingleChannels(WorkItem &item, const Piece &piece, Index from) {
  LocBuilder &b = item.b;
  const KernelOperands &operands = item.operands;
  buildFor(b, from, item.numChannels, 1, [&](Index at) {
    Span channel = item.toChannels({at, 1});
    auto weights = [&](Index tap) { return operands.getWeights(tap, channel); };
    ChannelTile tile{channel, weights, operands.getBias(channel)};
    if (operands.hasState())
      buildIf(b, piece.isOwner,
              [&] { item.tiles.emitHeadInMemory(piece.sequence, tile); });
    if (item.op.convolves())
      buildFor(b, max(piece.begin, operands.countHead(piece.sequence)),
               piece.end, 1, [&](Index token) {
                 item.tiles.emitBody(piece.sequence, {token, 1}, tile);
               });
  });
}
