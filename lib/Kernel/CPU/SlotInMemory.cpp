//===- SlotInMemory.cpp - A state that is too wide to stage ---------------===//

#include "SlotInMemory.h"
#include "FlatState.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;

SlotInMemory::SlotInMemory(WorkItem &item, const Sequence &sequence)
    : item(item), b(item.b), sequence(sequence),
      slot(b, item.operands, sequence) {
  Span places(0, item.operands.getStateWidth());
  Span channels(item.firstChannel, item.numChannels);
  oldSlot = item.operands.getOldState(sequence, places, channels);
  newSlot = item.operands.getNewState(sequence, places, channels);
}

static bool hasUnitRowStride(Value tile) {
  return cast<MemRefType>(tile.getType()).getStridesAndOffset().first[0] == 1;
}

bool SlotInMemory::hasSamplesInnermost() const {
  return hasUnitRowStride(oldSlot);
}

Value SlotInMemory::loadHistory(Index token, int64_t count, Span inBlock) {
  int64_t dilation = item.plan.dilation;
  auto getOld = [&](Index row, int64_t rows) {
    // With a step, upstream cannot tell one row from the slot's dropped index.
    Span places(slot.locateOld(token + row * dilation), rows,
                rows > 1 ? dilation : 1);
    return item.operands.getOldState(sequence, places,
                                     item.toChannels(inBlock));
  };
  if (!slot.wraps() || count == 1)
    return getOld(0, count);

  Value tile = item.tiles.allocate({count, *inBlock.size.getConstant()},
                                   item.operands.getStateStorageType());
  auto copyRow = [&](Index row) {
    buildCopy(b, getOld(row, 1),
              getSlice(b, tile, {{row, 1}, {0, inBlock.size}}));
  };
  if (!hasSamplesInnermost()) {
    llvm::for_each(llvm::seq(count), copyRow);
    return tile;
  }
  // Only a tile that the ring's end cuts has to be gathered.
  Index last = slot.locateOld(token) + ((count - 1) * dilation);
  buildIf(
      b, isLess(b, last, item.operands.getStateWidth()),
      [&] { buildCopy(b, getOld(0, count), tile); },
      [&] { buildFor(b, 0, count, 1, copyRow); });
  return tile;
}

/// In ascending order, a sample is read before its place is written.
void SlotInMemory::keepRows(Index from, Index count) {
  buildFor(b, 0, count, 1, [&](Index place) {
    item.forEachSpan(item.plan.lanes, [&](Span inBlock) {
      Span channels = item.toChannels(inBlock);
      item.tiles.loadOldState(
          sequence, {from + place, 1}, channels,
          item.operands.getNewState(sequence, {place, 1}, channels));
    });
  });
}

/// Emits `to = from` for runs of memory, where `to` starts no later.
void SlotInMemory::moveDown(Value from, Value to) {
  Index count = getSize(b, from, 0);
  int64_t step = item.plan.lanes;
  if (std::optional<int64_t> known = count.getConstant())
    step = std::clamp<int64_t>(llvm::bit_floor<uint64_t>(*known), 1, step);
  auto move = [&](Index end, int64_t size) {
    buildFor(b, 0, end, size, [&](Index at) {
      buildCopy(b, getSlice(b, from, {{at, size}}),
                getSlice(b, to, {{at, size}}));
    });
  };
  buildIf(
      b, isLess(b, count, step), [&] { move(count, 1); },
      [&] {
        // The last step overlaps the one before it, so it reads first.
        Span last(count - step, step);
        Value kept =
            buildCopy(b, getSlice(b, from, last),
                      item.tiles.allocate(step, getElementTypeOrSelf(to)));
        move(last.begin, step);
        buildCopy(b, kept, getSlice(b, to, last));
      });
}

void SlotInMemory::keepAlongTime(Index from, Index count) {
  // What spills over from the next channel is then replaced by the tokens.
  if (!item.op.hasCursor() && isFlat(oldSlot) && isFlat(newSlot)) {
    Value all = viewFlat(b, oldSlot);
    Index size = getSize(b, all, 0) - from;
    moveDown(getSlice(b, all, {{from, size}}),
             getSlice(b, viewFlat(b, newSlot), {{0, size}}));
    return;
  }
  buildFor(b, 0, item.numChannels, 1, [&](Index channel) {
    moveDown(getSlice(b, oldSlot, {{from, count}, channel}),
             getSlice(b, newSlot, {{0, count}, channel}));
  });
}

void SlotInMemory::storeTokens(Index first) {
  SmallVector<int64_t> heights = {1};
  if (hasUnitRowStride(newSlot) && !slot.wraps() && !item.plan.isNarrow &&
      sequence.length.getConstant() != 1) {
    int64_t width = item.operands.getStateWidth().getConstant().value_or(0);
    if (width >= 2 * item.plan.chunkRows)
      heights.insert(heights.begin(), item.plan.chunkRows);
    else if (width > 1 && width <= item.plan.schedule.getTransposeRows())
      heights.insert(heights.begin(), width);
  }
  coverRange(b, item.tiles, first, sequence.length, heights, Tail::InPlace,
             [&](Span tokens) {
               Span places(slot.locateNew(tokens.begin), tokens.size);
               item.forEachSpan(item.plan.lanes, [&](Span inBlock) {
                 Span channels = item.toChannels(inBlock);
                 item.tiles.copySamples(
                     {sequence, tokens}, channels,
                     item.operands.getNewState(sequence, places, channels));
               });
             });
}

void SlotInMemory::advance() {
  Index first = slot.getFirstWritten();
  if (!slot.wraps())
    buildIf(b, isLess(b, first, 0), [&] {
      Index from = slot.locateOld(first), count = 0 - first;
      bool areAlongTime = hasSamplesInnermost() && hasUnitRowStride(newSlot) &&
                          !item.plan.isMasked;
      buildIf(
          b, allOf(b, {getBool(b, areAlongTime), sequence.readsState}),
          [&] { keepAlongTime(from, count); }, [&] { keepRows(from, count); });
    });
  storeTokens(max(first, 0));
}
