//===- InWindow.cpp - A sequence whose state is staged --------------------===//

#include "Strategies.h"

using namespace ccv;
using namespace mlir;

static void loadWindow(WorkItem &item, const Piece &piece) {
  auto load = [&](Span inBlock) {
    item.forEachRowChunk(*item.op.getStateWidth(), item.op.getDataType(),
                         [&](Span rows) {
                           item.tiles.loadOldState(
                               piece.sequence, rows, item.toChannels(inBlock),
                               getSlice(item.b, item.window, {rows, inBlock}));
                         });
  };
  item.forEachSpan(0, item.numChannels, item.getTransposeLanes(), load);
}

static void storeState(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  const Sequence &sequence = piece.sequence;
  int64_t width = *item.op.getStateWidth();
  int64_t count = item.getTransposeLanes();
  item.forEachRowChunk(width, item.op.getDataType(), [&](Span chunk) {
    SmallVector<Samples, 0> rows;
    for (int64_t row : llvm::seq(*chunk.size.getConstant()))
      rows.push_back(item.findRow(sequence, sequence.length +
                                                (chunk.begin + (row - width))));
    Value staged =
        item.tiles.allocate({static_cast<int64_t>(rows.size()), count},
                            item.operands.getStorageType());
    item.forEachSpan(0, item.numChannels, count, [&](Span inBlock) {
      for (auto [index, row] : llvm::enumerate(rows)) {
        Value samples = item.tiles.loadSamples(row, inBlock);
        buildCopy(b, samples, getSlice(b, staged, {Index(index), {0, count}}));
      }
      buildCopy(
          b, staged,
          item.operands.getNewState(sequence, chunk, item.toChannels(inBlock)));
    });
  });
}

static void emitStaged(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  const Sequence &sequence = piece.sequence;
  buildIf(b, piece.isOwner, [&] { loadWindow(item, piece); });
  // The owner takes all the tokens that read the window, even past its tile.
  if (item.op.hasOutput()) {
    item.packCoefficients();
    Index begin = roundToBands(item, sequence, max(piece.begin, item.history));
    Index end = roundToBands(item, sequence, max(piece.end, item.history));
    emitOutputs(item,
                piece.withTokens(select(b, piece.isOwner, 0, begin), end));
  }
  buildIf(b, allOf(b, {piece.isOwner, sequence.writesState}),
          [&] { storeState(item, piece); });
}

void ccv::emitInWindow(WorkItem &item, const Piece &piece) {
  bool alongTime = item.schedule.getAlongTime();
  buildIf(
      item.b,
      (alongTime ? canRunAllAlongTime : canDecode)(item, piece.sequence),
      [&] { (alongTime ? emitAllAlongTime : emitDecode)(item, piece); },
      [&] { emitStaged(item, piece); });
}
