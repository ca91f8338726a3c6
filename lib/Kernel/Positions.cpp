//===- Positions.cpp - Share a batch among workers ------------------------===//

#include "ccv/Kernel/Positions.h"

using namespace ccv;
using namespace mlir;

Positions::Positions(const Batch &batch, int64_t wantedPerTile,
                     int64_t perSequence)
    : perSequence(perSequence) {
  // Each tile packs the weights, which a few last positions would not repay.
  Index count = batch.getNumTokens() + batch.getNumSequences() * perSequence;
  perTile = max(
      ceilDiv(count, max((count + wantedPerTile / 2) / wantedPerTile, 1)), 1);
  numTiles = ceilDiv(count, perTile);
}

void Positions::forEachShare(LocBuilder &b, const Batch &batch, Index tile,
                             ShareFn emit, ShareFn emitPadding) const {
  OpKind kind = batch.getOp().getKind();
  Index begin = tile * perTile;
  Index end = begin + perTile;
  auto getShare = [&](const Sequence &sequence, Value isOwner,
                      Index firstToken) {
    auto toToken = [&](Index position) {
      return min(max(position - firstToken, 0), sequence.length);
    };
    return SequenceShare{sequence, isOwner, toToken(begin), toToken(end)};
  };
  auto forEachSequence =
      [&](Index first, Index last,
          function_ref<SequenceShare(const Sequence &)> toShare) {
        buildFor(b, first, last, 1, [&](Index index) {
          SequenceShare share = toShare(batch.loadSequence(index));
          buildIf(
              b, share.sequence.isPadding, [&] { emitPadding(share); },
              [&] { emit(share); });
        });
      };

  // A commit has no tokens to share out.
  if (kind == OpKind::Commit) {
    Index last = min(ceilDiv(end, perSequence), batch.getNumSequences());
    forEachSequence(
        ceilDiv(begin, perSequence), last, [&](const Sequence &sequence) {
          return SequenceShare{sequence, getBool(b, true), 0, sequence.length};
        });
    return;
  }

  auto findFirstFrom = [&](Index lowest, Index position) {
    return buildPartitionPoint(
        b, lowest, batch.getNumSequences(), [&](Index index) {
          Index offset = batch.load(Operand::Offsets, index);
          return isLess(b, offset + index * perSequence, position);
        });
  };
  // Sequence 0, if there is one, is at position 0, so no search looks at it.
  Index second = findFirstFrom(1, begin + 1);
  Index last = findFirstFrom(second, end);
  if (kind == OpKind::Pooled)
    last = min(last, batch.getNumSequences());
  forEachSequence(second - 1, last, [&](const Sequence &sequence) {
    Index position = sequence.start + sequence.index * perSequence;
    return getShare(sequence, isAtMost(b, begin, position),
                    position + perSequence);
  });

  if (kind == OpKind::Pooled) {
    Sequence tail = batch.loadTail();
    emitPadding(getShare(tail, getBool(b, false),
                         tail.start + tail.index * perSequence));
  }
}
