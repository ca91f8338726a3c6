//===- InWindow.cpp - A sequence whose state is staged --------------------===//

#include "../StateMover.h"
#include "Strategies.h"

using namespace ccv;
using namespace mlir;

static void emitStaged(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  const Sequence &sequence = piece.sequence;
  if (item.window)
    buildIf(b, piece.isOwner, [&] { StateMover(item, sequence).loadWindow(); });
  // The owner takes all the tokens that read the window, even past its tile.
  if (item.op.convolves()) {
    item.packCoefficients();
    Index head = item.operands.countHead(sequence);
    Index begin = roundToBands(item, sequence, max(piece.begin, head));
    Index end = roundToBands(item, sequence, max(piece.end, head));
    emitOutputs(item,
                piece.withTokens(select(b, piece.isOwner, 0, begin), end));
  }
  if (item.operands.hasState())
    buildIf(b, allOf(b, {piece.isOwner, sequence.writesState}), [&] {
      StateMover(item, item.operands.followPath(sequence)).storeWindow();
    });
}

void ccv::emitInWindow(WorkItem &item, const Piece &piece) {
  buildIf(
      item.b, canRunAllAlongTime(item, piece.sequence),
      [&] { emitAllAlongTime(item, piece); }, [&] { emitStaged(item, piece); });
}
