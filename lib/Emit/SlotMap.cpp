//===- SlotMap.cpp - Where a sequence's samples lie -----------------------===//

#include "ccv/Emit/SlotMap.h"

using namespace ccv;
using namespace mlir;

SlotMap::SlotMap(LocBuilder &b, const Batch &batch, const Sequence &sequence)
    : b(b), layout(batch.getOp().getLayoutKind()), width(batch.getStateWidth()),
      length(sequence.length) {
  int64_t history = batch.getOp().getHistorySize();
  switch (layout) {
  case StateLayout::Shift:
    historyEnd = width;
    firstWritten = length - width;
    break;
  case StateLayout::Draft:
    historyEnd = sequence.cursor + (history - 1);
    firstWritten = 1 - history;
    break;
  case StateLayout::Ring:
    historyEnd = wrap(sequence.cursor);
    firstWritten = max(length - width, 0);
    break;
  }
}

/// W may be 0 where P is.
Index SlotMap::wrap(Index place) const { return place % max(width, 1); }

Index SlotMap::locateOld(Index token) const {
  Index place = historyEnd + token;
  return wraps() ? select(b, isLess(b, place, 0), place + width, place) : place;
}

Index SlotMap::locateNew(Index token) const {
  return wraps() ? wrap(historyEnd + token) : token - firstWritten;
}

Index SlotMap::findWritten(Index place) const {
  return firstWritten +
         (wraps() ? wrap(place + width - locateNew(firstWritten)) : place);
}

Value SlotMap::isWritten(Index token) const {
  return layout == StateLayout::Shift ? getBool(b, true)
                                      : isLess(b, token, length);
}
