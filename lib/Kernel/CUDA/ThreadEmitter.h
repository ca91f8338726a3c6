//===- ThreadEmitter.h - One GPU thread's share of a call -------*- C++ -*-===//

#ifndef CCV_LIB_KERNEL_CUDA_THREADEMITTER_H
#define CCV_LIB_KERNEL_CUDA_THREADEMITTER_H

#include "RegisterWindow.h"
#include "Tile.h"
#include "ccv/Dialect/IR/CCVDialect.h"

namespace ccv {

/// Emits the work on a few channels, in one row of the grid. A trip to memory
/// takes longer than all of a thread's arithmetic, so each kind of row issues
/// every load that it can before it waits for any.
class ThreadEmitter {
public:
  /// Scratch is allocated in `entry`. `channels` is of constant size.
  ThreadEmitter(LocBuilder &b, mlir::Block *entry, CUDAScheduleAttr schedule,
                const KernelOperands &operands, Span channels);

  /// Emits the snapshots, the head, the new state and the capture of a
  /// sequence.
  void emitSequence(Index index, Index meanLength);

  /// Calls `findWork` once, outside any branch.
  void emitTile(Tile tile, llvm::function_ref<TileWork()> findWork);

private:
  void emitSnapshots(const Sequence &sequence);
  void emitSequenceInWindow(Index index, Index meanLength);
  void emitShifting(RegisterWindow &window, const Sequence &sequence,
                    mlir::Value newState, llvm::function_ref<void()> settle);
  void emitAtCursor(RegisterWindow &window, const Sequence &sequence,
                    llvm::function_ref<void()> settle);
  void loadLastTokens(Sequence sequence, mlir::Value newState);
  using TokenFn = llvm::function_ref<void(int64_t token)>;
  void emitHead(RegisterWindow &window, const Sequence &sequence, int64_t token,
                TokenFn afterOutput, TokenFn atEnd);
  void emitSequenceInMemory(Index index);
  void emitCapture(const Sequence &sequence);

  TileWork emitTileInWindow(Tile tile, llvm::function_ref<TileWork()> findWork);
  void emitRows(RegisterWindow &window, const Sequence &rows, int64_t row,
                mlir::Value mask);
  void forEachRow(Tile tile, mlir::Value mask,
                  llvm::function_ref<void(const Sequence &, Span)> emit);

  LocBuilder &b;
  mlir::Block *entry;
  StatefulOp op;
  CUDAScheduleAttr schedule;
  const KernelOperands &operands;
  Span channels;
  int64_t headLength;
  /// The most tokens that a sequence can have.
  int64_t longest = INT64_MAX;
  /// Whether there are no registers for the last tokens until the head is done.
  bool loadsLastTokensLate;
  Arithmetic arithmetic;
  TileEmitter tiles;
};

} // namespace ccv

#endif // CCV_LIB_KERNEL_CUDA_THREADEMITTER_H
