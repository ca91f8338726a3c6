//===- SlotWithCursor.h - A slot that has a cursor --------------*- C++ -*-===//

#ifndef CCV_LIB_KERNEL_CUDA_SLOTWITHCURSOR_H
#define CCV_LIB_KERNEL_CUDA_SLOTWITHCURSOR_H

#include "ccv/Emit/SlotMap.h"
#include "ccv/Kernel/TileEmitter.h"

namespace ccv {

/// Reads and writes a few channels of such a slot, a row at a time. If each
/// channel has its samples together, a row is an access for every element. So a
/// narrow slot may move `whole`, and wait in registers.
class SlotWithCursor {
public:
  /// Issues the loads of the history, which `history` has after `settle`.
  SlotWithCursor(LocBuilder &b, const KernelOperands &operands,
                 TileEmitter &tiles, const Sequence &sequence, Span channels,
                 bool whole, mlir::Value history);

  /// Also writes the old samples that the call moves.
  void settle();
  /// Writes a token from `row`, unless the slot has no place for it.
  void write(Index token, mlir::Value row);
  /// Writes the tokens from `first` on, which it loads, and then all that
  /// waits.
  void finish(Index first);

private:
  mlir::Value getRow(mlir::Value rows, Index row) const;
  /// Emits `to = from` if the two places are one, with no branch.
  void copyIfEqual(Index place, int64_t candidate, mlir::Value from,
                   mlir::Value to);

  LocBuilder &b;
  const KernelOperands &operands;
  TileEmitter &tiles;
  Sequence sequence;
  Span channels;
  SlotMap map;
  mlir::Value history;
  int64_t historySize;
  /// Null unless it moves whole.
  mlir::Value staged;
  int64_t width = 0;
};

} // namespace ccv

#endif // CCV_LIB_KERNEL_CUDA_SLOTWITHCURSOR_H
