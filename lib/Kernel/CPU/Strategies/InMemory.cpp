//===- InMemory.cpp - A sequence whose state is read in place -------------===//

#include "Strategies.h"

using namespace ccv;
using namespace mlir;

void ccv::emitInMemory(WorkItem &item, const Piece &piece) {
  const Sequence &sequence = piece.sequence;
  item.packCoefficients();
  // A state that is updated in place must be visited just once.
  Index split = roundDown(item.numChannels, item.plan.lanes);
  buildIf(item.b, piece.isOwner, [&] {
    buildFor(item.b, 0, split, item.plan.lanes, [&](Index at) {
      Span inBlock(at, item.plan.lanes);
      auto weights = [&](Index tap) {
        return item.getPackedWeights(tap, inBlock);
      };
      item.tiles.emitHeadInMemory(sequence, {item.toChannels(inBlock), weights,
                                             item.getPackedBias(inBlock)});
    });
  });
  emitSingleChannels(item, piece.withTokens(0, 0), split);

  Index end = roundToBands(item, sequence, piece.end);
  Index begin = min(max(roundToBands(item, sequence, piece.begin),
                        item.operands.countHead(sequence)),
                    end);
  emitOutputs(item, piece.withTokens(begin, end));
}
