//===- SlotMap.h - Where a sequence's samples lie ---------------*- C++ -*-===//
//
// The only place where the layouts of a slot are written. A place is an index
// into the slot. Tokens count from the start of the sequence, so its old
// samples are the negative ones.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_EMIT_SLOTMAP_H
#define CCV_EMIT_SLOTMAP_H

#include "ccv/Emit/Batch.h"

namespace ccv {

class SlotMap {
public:
  /// For a sequence that is not padding.
  SlotMap(LocBuilder &b, const Batch &batch, const Sequence &sequence);

  /// The place of a token from -P to -1 before the call. A slot that shifts
  /// has those from -W.
  Index locateOld(Index token) const;

  /// The call writes the tokens from this one on, to places that follow each
  /// other. In a ring those wrap around, and so does the history.
  Index getFirstWritten() const { return firstWritten; }
  bool wraps() const { return layout == StateLayout::Ring; }
  Index locateNew(Index token) const;

  /// The reverse of locateNew. `isWritten` returns an i1: whether the token
  /// that it found exists, or else the place keeps what it has.
  Index findWritten(Index place) const;
  mlir::Value isWritten(Index token) const;

private:
  Index wrap(Index place) const;

  LocBuilder &b;
  StateLayout layout;
  Index width, length;
  /// The place after the history.
  Index historyEnd = 0;
  Index firstWritten = 0;
};

} // namespace ccv

#endif // CCV_EMIT_SLOTMAP_H
