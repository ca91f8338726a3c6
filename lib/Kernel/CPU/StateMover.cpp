//===- StateMover.cpp - Between a sequence's slot and the stack -----------===//

#include "StateMover.h"

#include "FlatState.h"
#include "SlotInMemory.h"
#include "Streaming.h"

using namespace ccv;
using namespace mlir;

StateMover::StateMover(WorkItem &item, const Sequence &sequence)
    : item(item), b(item.b), sequence(sequence), lanes(item.plan.lanes),
      width(item.plan.windowWidth), slot(b, item.operands, sequence),
      method(chooseMethod()), written(findWrittenPlaces()) {}

//===----------------------------------------------------------------------===//
// The window
//===----------------------------------------------------------------------===//

// A whole slot moves in transposed chunks. Of any other, only the rows that
// matter move, each by itself.

void StateMover::loadWindow() {
  auto load = [&](Span places, Span rows, Span inBlock) {
    item.tiles.loadOldState(sequence, places, item.toChannels(inBlock),
                            getSlice(b, item.window, {rows, inBlock}));
  };
  if (item.plan.hasWholeSlot) {
    item.forEachSpan(item.plan.getTransposeLanes(), [&](Span inBlock) {
      item.forEachRowChunk(width, item.op.getStateType(),
                           [&](Span rows) { load(rows, rows, inBlock); });
    });
    return;
  }
  buildFor(b, -item.plan.history, 0, 1, [&](Index token) {
    Index place = slot.locateOld(token);
    Index row = item.locateInWindow(sequence, token);
    item.forEachSpan(lanes, [&](Span inBlock) { load(place, row, inBlock); });
  });
}

void StateMover::storeWindow() {
  if (item.plan.hasWholeSlot)
    storeWholeSlot();
  else
    SlotInMemory(item, sequence).advance();
}

void StateMover::storeWholeSlot() {
  auto findSource = [&](Index place) {
    Index token = slot.findWritten(place);
    Value isWritten = slot.isWritten(token);
    Index oldRow = select(b, isWritten, slot.locateOld(min(token, -1)), place);
    return item.tiles.findRow(sequence, select(b, isWritten, token, -1),
                              {item.firstChannel, item.numChannels},
                              item.window, oldRow);
  };
  int64_t count = item.plan.getTransposeLanes();
  item.forEachRowChunk(width, item.op.getStateType(), [&](Span chunk) {
    SmallVector<Samples, 0> rows;
    for (int64_t row : llvm::seq(*chunk.size.getConstant()))
      rows.push_back(findSource(chunk.begin + row));
    Value staged =
        item.tiles.allocate({static_cast<int64_t>(rows.size()), count},
                            item.operands.getStateStorageType());
    item.forEachSpan(count, [&](Span inBlock) {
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

//===----------------------------------------------------------------------===//
// One token
//===----------------------------------------------------------------------===//

StateMover::Method StateMover::chooseMethod() {
  Span places(0, width), channels(0, lanes);
  bool areFlat =
      item.plan.hasWholeSlot && !item.plan.isMasked &&
      isFlat(item.operands.getOldState(sequence, places, channels)) &&
      isFlat(item.operands.getNewState(sequence, places, channels));
  if (item.op.hasCursor())
    return areFlat && isWide() && !slot.wraps() ? Method::Slide : Method::Pick;
  if (areFlat && isWide())
    return Method::Shift;
  return areFlat && item.op.getStateType().isF32() ? Method::Merge
                                                   : Method::Transpose;
}

/// A narrow slot is quicker to write whole than in part.
Span StateMover::findWrittenPlaces() {
  if (method != Method::Pick || (item.plan.hasWholeSlot && !isWide()))
    return {0, width};
  return slot.wraps() ? Span(slot.locateNew(0), 1) : Span(0, item.plan.history);
}

Value StateMover::getRows(Value tile, Index first, int64_t count) {
  return getSlice(b, tile, {{first, count}, {0, lanes}});
}

Index StateMover::locate(Index token) {
  Index old = method == Method::Slide ? token + item.plan.history
                                      : item.locateInWindow(sequence, token);
  return select(b, isLess(b, token, 0), old, width);
}

Value StateMover::getRow(const Staged &staged, Index token) {
  return getRows(staged.rows, locate(token), 1);
}

Value StateMover::getNewState(Span inBlock) {
  return item.operands.getNewState(sequence, written, item.toChannels(inBlock));
}

StateMover::Staged StateMover::loadTile(Span inBlock) {
  Span channels = item.toChannels(inBlock);
  Staged staged{item.tiles.allocate({width + 1, lanes},
                                    item.operands.getStateStorageType()),
                inBlock};
  if (item.plan.hasWholeSlot) {
    staged.old = item.operands.getOldState(sequence, {0, width}, channels);
    if (method == Method::Slide)
      staged.old = slideFlat(
          b, item.tiles, staged.old, slot.locateOld(-item.plan.history),
          isEqual(b, inBlock.begin + lanes, item.numChannels));
    buildCopy(b, staged.old, getRows(staged.rows, 0, width));
  } else {
    for (int64_t row : llvm::seq(width)) {
      Value old = item.operands.getOldState(
          sequence, {slot.locateOld(row - width), 1}, channels);
      buildCopy(b, old, getRows(staged.rows, row, 1));
    }
  }
  item.tiles.copySamples({sequence, {0, 1}}, channels,
                         getRows(staged.rows, width, 1));
  return staged;
}

/// Indexed by channel, it stays in memory, from where the integer units can
/// move each element.
Value StateMover::spillToken(const Staged &staged) {
  CPUScheduleAttr schedule = item.plan.schedule;
  int64_t most =
      item.plan.isNarrow ? 2 * schedule.getLanes() : schedule.getChannelBlock();
  if (!spilled)
    spilled = item.tiles.allocate({1, most + lanes},
                                  item.operands.getStateStorageType());
  return buildCopy(b, getRows(staged.rows, width, 1),
                   getSlice(b, spilled, {{0, 1}, staged.inBlock}));
}

void StateMover::storeTile(const Staged &staged, bool streams) {
  Value updated = getNewState(staged.inBlock);
  switch (method) {
  case Method::Slide:
    shiftFlat(b, staged.old, spillToken(staged), item.plan.history,
              /*kept=*/updated, updated);
    return;
  case Method::Shift:
    shiftFlat(b, staged.old, spillToken(staged), width, /*kept=*/nullptr,
              updated);
    return;
  case Method::Merge:
    mergeFlat(b, staged.old, getRows(staged.rows, width, 1), updated, streams);
    return;
  case Method::Transpose:
    buildCopy(b, getRows(staged.rows, 1, width),
              streams ? markStreamed(updated) : updated);
    return;
  case Method::Pick:
    break;
  }
  Value rows = item.tiles.allocateLike(updated);
  int64_t count = *written.size.getConstant();
  for (int64_t row : llvm::seq(count)) {
    Index place = written.begin + row;
    Index token = slot.wraps() && count == 1 ? 0 : slot.findWritten(place);
    Index source = select(b, isAtMost(b, token, 0), locate(token), place);
    buildCopy(b, getRows(staged.rows, source, 1), getRows(rows, row, 1));
  }
  buildCopy(b, rows, updated);
}
