//===- ThreadEmitter.h - One GPU thread's share of a call -------*- C++ -*-===//

#ifndef CCV_LIB_CODEGEN_CUDA_THREADEMITTER_H
#define CCV_LIB_CODEGEN_CUDA_THREADEMITTER_H

#include "ccv/Codegen/Positions.h"
#include "ccv/Codegen/TileEmitter.h"

namespace ccv {

inline Positions getPositions(CUDAScheduleAttr schedule) {
  return {schedule.getTokenTile(), schedule.getSequenceCost(),
          /*isNarrow=*/true};
}

/// Emits the work on a few channels over one tile of positions. It needs no
/// shared memory and no barrier.
class ThreadEmitter {
public:
  /// Scratch is allocated in `entry`. `channels` is of constant size.
  ThreadEmitter(LocBuilder &b, mlir::Block *entry, VarlenCausalConvOp op,
                CUDAScheduleAttr schedule, const KernelOperands &operands,
                Span channels);

  void emit(Index tile);

private:
  void emitInWindow(Index tile);
  void emitInMemory(Index tile);

  void emitShare(const SequenceShare &share);
  void emitPass(const Sequence &sequence, Index first, int64_t count);
  /// Returns a copy of `tile` in registers.
  mlir::Value stage(mlir::Value tile);
  void loadTokens(const Sequence &sequence, Index first, int64_t count,
                  int64_t row);
  void emitCapture(const Sequence &sequence);
  mlir::Value getWindow(Span rows);

  LocBuilder &b;
  VarlenCausalConvOp op;
  CUDAScheduleAttr schedule;
  const KernelOperands &operands;
  Span channels;
  int64_t lanes, history;
  Arithmetic arithmetic;
  TileEmitter tiles;
  /// The last P samples, and then the tokens in hand.
  mlir::Value window;
};

} // namespace ccv

#endif // CCV_LIB_CODEGEN_CUDA_THREADEMITTER_H
