//===- InWindow.cpp - A sequence whose state is staged --------------------===//

#include "Strategies.h"

using namespace ccv;
using namespace mlir;

static void loadSlot(WorkItem &item, const Piece &piece) {
  auto load = [&](Span inBlock) {
    item.forEachRowChunk(item.plan.windowWidth, item.op.getStateType(),
                         [&](Span rows) {
                           item.tiles.loadOldState(
                               piece.sequence, rows, item.toChannels(inBlock),
                               getSlice(item.b, item.window, {rows, inBlock}));
                         });
  };
  item.forEachSpan(item.plan.getTransposeLanes(), load);
}

static void storeSlot(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  const Sequence &sequence = piece.sequence;
  SlotMap slot(b, item.operands, sequence);
  auto findSource = [&](Index place) {
    Index token = slot.findWritten(place);
    Value isWritten = slot.isWritten(token);
    Index oldRow = select(b, isWritten, slot.locateOld(min(token, -1)), place);
    return item.tiles.findRow(sequence, select(b, isWritten, token, -1),
                              {item.firstChannel, item.numChannels},
                              item.window, oldRow);
  };
  int64_t count = item.plan.getTransposeLanes();
  item.forEachRowChunk(
      item.plan.windowWidth, item.op.getStateType(), [&](Span chunk) {
        SmallVector<Samples, 0> rows;
        for (int64_t row : llvm::seq(*chunk.size.getConstant()))
          rows.push_back(findSource(chunk.begin + row));
        Value staged =
            item.tiles.allocate({static_cast<int64_t>(rows.size()), count},
                                item.operands.getStateStorageType());
        item.forEachSpan(count, [&](Span inBlock) {
          for (auto [index, row] : llvm::enumerate(rows)) {
            Value samples = item.tiles.loadSamples(row, inBlock);
            buildCopy(b, samples,
                      getSlice(b, staged, {Index(index), {0, count}}));
          }
          buildCopy(b, staged,
                    item.operands.getNewState(sequence, chunk,
                                              item.toChannels(inBlock)));
        });
      });
}

// These two move only the rows that they must, each by itself.

static void loadHistory(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  SlotMap slot(b, item.operands, piece.sequence);
  buildFor(b, -item.plan.history, 0, 1, [&](Index token) {
    Index place = slot.locateOld(token);
    Index row = item.locateInWindow(piece.sequence, token);
    item.forEachSpan(item.plan.lanes, [&](Span inBlock) {
      item.tiles.loadOldState(piece.sequence, place, item.toChannels(inBlock),
                              getSlice(b, item.window, {row, inBlock}));
    });
  });
}

static void storeWritten(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  const Sequence &sequence = piece.sequence;
  SlotMap slot(b, item.operands, sequence);
  buildFor(b, slot.getFirstWritten(), sequence.length, 1, [&](Index token) {
    Samples row = item.findRow(sequence, token);
    Index place = slot.locateNew(token);
    item.forEachSpan(item.plan.lanes, [&](Span inBlock) {
      item.tiles.copySamples(
          row, inBlock,
          item.operands.getNewState(sequence, place, item.toChannels(inBlock)));
    });
  });
}

static void emitStaged(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  const Sequence &sequence = piece.sequence;
  buildIf(b, piece.isOwner, [&] {
    (item.plan.hasWholeSlot ? loadSlot : loadHistory)(item, piece);
  });
  // The owner takes all the tokens that read the window, even past its tile.
  if (item.op.convolves()) {
    item.packCoefficients();
    Index begin =
        roundToBands(item, sequence, max(piece.begin, item.plan.history));
    Index end = roundToBands(item, sequence, max(piece.end, item.plan.history));
    emitOutputs(item,
                piece.withTokens(select(b, piece.isOwner, 0, begin), end));
  }
  buildIf(b, allOf(b, {piece.isOwner, sequence.writesState}), [&] {
    (item.plan.hasWholeSlot ? storeSlot : storeWritten)(item, piece);
  });
}

void ccv::emitInWindow(WorkItem &item, const Piece &piece) {
  bool alongTime = item.plan.schedule.getAlongTime();
  buildIf(
      item.b,
      (alongTime ? canRunAllAlongTime : canDecode)(item, piece.sequence),
      [&] { (alongTime ? emitAllAlongTime : emitDecode)(item, piece); },
      [&] { emitStaged(item, piece); });
}
