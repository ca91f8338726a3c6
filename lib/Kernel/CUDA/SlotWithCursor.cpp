//===- SlotWithCursor.cpp - A slot that has a cursor ----------------------===//

#include "SlotWithCursor.h"
#include "RegisterWindow.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace ccv;
using namespace mlir;

SlotWithCursor::SlotWithCursor(LocBuilder &b, const KernelOperands &operands,
                               TileEmitter &tiles, const Sequence &sequence,
                               Span channels, bool whole, Value history)
    : b(b), operands(operands), tiles(tiles), sequence(sequence),
      channels(channels), map(b, operands, sequence), history(history),
      historySize(operands.getOp().getHistorySize()) {
  if (whole) {
    width = *operands.getOp().getStateWidth();
    Value all = operands.getOldState(sequence, {0, width}, channels);
    staged = buildCopy(b, all, tiles.allocateLike(all));
    pinLoads(b, staged);
    return;
  }
  for (int64_t row : llvm::seq(historySize))
    tiles.loadOldState(sequence, {map.locateOld(row - historySize), 1},
                       channels, getRow(history, row));
  if (history)
    pinLoads(b, history);
}

Value SlotWithCursor::getRow(Value rows, Index row) const {
  return getSlice(b, rows, {{row, 1}, {0, channels.size}});
}

void SlotWithCursor::copyIfEqual(Index place, int64_t candidate, Value from,
                                 Value to) {
  if (std::optional<int64_t> known = place.getConstant()) {
    if (known == candidate)
      buildCopy(b, from, to);
    return;
  }
  Value areEqual = isEqual(b, place, candidate);
  AffineMap identity = b.getMultiDimIdentityMap(2);
  buildGeneric(b, from, to, {identity, identity}, [&](ValueRange elements) {
    return arith::SelectOp::create(b, areEqual, elements[0], elements[1]);
  });
}

void SlotWithCursor::settle() {
  for (int64_t row : llvm::seq(staged ? historySize : 0)) {
    // Drafts leave room for the rest of the history on either side.
    int64_t first = map.wraps() ? 0 : row;
    int64_t end = map.wraps() ? width : width - historySize + row + 1;
    Value to = buildCopy(b, getRow(staged, first), getRow(history, row));
    for (int64_t place : llvm::seq(first + 1, end))
      copyIfEqual(map.locateOld(row - historySize), place,
                  getRow(staged, place), to);
  }
  if (!map.wraps())
    for (int64_t row = 1; row < historySize; ++row)
      write(row - historySize, getRow(history, row));
}

void SlotWithCursor::write(Index token, Value row) {
  buildIf(b, isAtMost(b, map.getFirstWritten(), token), [&] {
    Index place = map.locateNew(token);
    if (!staged)
      buildCopy(b, row, operands.getNewState(sequence, {place, 1}, channels));
    for (int64_t candidate : llvm::seq(width))
      copyIfEqual(place, candidate, row, getRow(staged, candidate));
  });
}

void SlotWithCursor::finish(Index first) {
  Value row = tiles.allocate({1, *channels.size.getConstant()},
                             operands.getStateStorageType());
  buildFor(b, max(first, map.getFirstWritten()), sequence.length, 1,
           [&](Index token) {
             tiles.copySamples({sequence, {token, 1}}, channels, row);
             write(token, row);
           });
  if (staged)
    buildCopy(b, staged, operands.getNewState(sequence, {0, width}, channels));
}
