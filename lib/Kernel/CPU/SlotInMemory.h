//===- SlotInMemory.h - A state that is too wide to stage -------*- C++ -*-===//

#ifndef CCV_LIB_KERNEL_CPU_SLOTINMEMORY_H
#define CCV_LIB_KERNEL_CPU_SLOTINMEMORY_H

#include "WorkItem.h"

namespace ccv {

/// Reads a sequence's history where it lies, and then advances its slot. It
/// needs no scratch that grows with W, and follows the order of memory.
class SlotInMemory {
public:
  SlotInMemory(WorkItem &item, const Sequence &sequence);

  /// Whether each channel's samples are together.
  bool hasSamplesInnermost() const;

  /// Returns a tile of `count` old samples, a dilation apart from `token` on.
  /// The sequence must have a state.
  mlir::Value loadHistory(Index token, int64_t count, Span inBlock);

  /// Stores the new state. Nothing may read the old one after that.
  void advance();

private:
  void keepRows(Index from, Index count);
  void keepAlongTime(Index from, Index count);
  void moveDown(mlir::Value from, mlir::Value to);
  void storeTokens(Index first);

  WorkItem &item;
  LocBuilder &b;
  const Sequence &sequence;
  SlotMap slot;
  /// Tiles of the two states, which show how they are laid out.
  mlir::Value oldSlot, newSlot;
};

} // namespace ccv

#endif // CCV_LIB_KERNEL_CPU_SLOTINMEMORY_H
