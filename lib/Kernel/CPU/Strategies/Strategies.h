//===- Strategies.h - Ways to compute a piece of a sequence -----*- C++ -*-===//
//
// Each strategy has a file of its own and the same signature. One may hand a
// part of its piece to another.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_CPU_STRATEGIES_STRATEGIES_H
#define CCV_LIB_KERNEL_CPU_STRATEGIES_STRATEGIES_H

#include "../WorkItem.h"
#include "ccv/Kernel/Positions.h"

namespace ccv {

using Piece = SequenceShare;

// These compute a piece's outputs, and for its owner the new state.

/// Stages the old state in the item's window.
void emitInWindow(WorkItem &item, const Piece &piece);
/// For a few taps, with a history that is too long for a window.
void emitInMemory(WorkItem &item, const Piece &piece);
/// For many taps.
void emitColumns(WorkItem &item, const Piece &piece);
/// For channels too few to fill a register: those from `from` on.
void emitSingleChannels(WorkItem &item, const Piece &piece, Index from = 0);
/// Each is for the owner of a sequence that canDecode.
void emitDecodeInRegisters(WorkItem &item, const Piece &piece);
void emitDecodeInMemory(WorkItem &item, const Piece &piece);
/// For a sequence that canRunAllAlongTime.
void emitAllAlongTime(WorkItem &item, const Piece &piece);

// These compute only outputs, from coefficients that have been packed.

/// A band is a few rows, a dilation apart, along all of the piece's channels.
void emitBands(WorkItem &item, const Piece &piece);
/// For unit token stride. The lanes of a tile are tokens of one channel.
void emitAlongTime(WorkItem &item, const Piece &piece);

/// Picks one of those two.
inline void emitOutputs(WorkItem &item, const Piece &piece) {
  (item.plan.schedule.getAlongTime() ? emitAlongTime : emitBands)(item, piece);
}

/// Each returns an i1, on which all items agree.
mlir::Value canDecode(WorkItem &item, const Sequence &sequence);
mlir::Value canRunAllAlongTime(WorkItem &item, const Sequence &sequence);

/// Neighbouring items agree to meet between two groups of bands.
Index roundToBands(const WorkItem &item, const Sequence &sequence, Index token);

} // namespace ccv

#endif // CCV_LIB_KERNEL_CPU_STRATEGIES_STRATEGIES_H
