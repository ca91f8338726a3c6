//===- Positions.h - Share a batch among workers ----------------*- C++ -*-===//
//
// Positions number a batch in order: a few for each sequence, followed by one
// for each of its tokens. A worker takes a tile of them, and owns the sequences
// whose first position it holds. So every sequence has an owner, empty or not,
// the number of tiles depends on the shapes alone, and a long prompt among
// short ones still spreads over all workers.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_KERNEL_POSITIONS_H
#define CCV_KERNEL_POSITIONS_H

#include "ccv/Emit/Batch.h"

namespace ccv {

/// What one tile holds of a sequence.
struct SequenceShare {
  SequenceShare withTokens(Index first, Index last) const {
    return {sequence, isOwner, first, last};
  }

  Sequence sequence;
  /// An i1.
  mlir::Value isOwner;
  /// Its tokens, if any.
  Index begin, end;
};

using ShareFn = llvm::function_ref<void(const SequenceShare &)>;

struct Positions {
  /// Evens out the tiles, which so have about `wantedPerTile` positions.
  Positions(const Batch &batch, int64_t wantedPerTile, int64_t perSequence);

  /// `emitPadding` gets the sequences that are padding, and the rows past the
  /// last sequence, which have no owner.
  void forEachShare(LocBuilder &b, const Batch &batch, Index tile, ShareFn emit,
                    ShareFn emitPadding) const;

  Index perTile = 0, numTiles = 0;
  /// What a sequence's state costs, in tokens. At least 1.
  int64_t perSequence;
};

} // namespace ccv

#endif // CCV_KERNEL_POSITIONS_H
