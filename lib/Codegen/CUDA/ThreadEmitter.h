//===- ThreadEmitter.h - One GPU thread's share of a call -------*- C++ -*-===//

#ifndef CCV_LIB_CODEGEN_CUDA_THREADEMITTER_H
#define CCV_LIB_CODEGEN_CUDA_THREADEMITTER_H

#include "ccv/Codegen/Positions.h"
#include "ccv/Codegen/TileEmitter.h"
#include "ccv/Dialect/IR/CCVDialect.h"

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
  ThreadEmitter(LocBuilder &b, mlir::Block *entry, StatefulOp op,
                CUDAScheduleAttr schedule, const KernelOperands &operands,
                Span channels);

  void emit(Index tile);

private:
  void emitInWindow(const SequenceShare &share);
  void emitInMemory(const SequenceShare &share);
  void emitPadding(const SequenceShare &share);

  void emitOutputs(const Sequence &sequence, Index first, int64_t count);
  void emitPass(const Sequence &sequence, Index first, int64_t count);
  /// Returns a copy of `tile` in registers.
  mlir::Value stage(mlir::Value tile);
  void loadTokens(const Sequence &sequence, Index first, int64_t count,
                  int64_t row);
  void emitCapture(const Sequence &sequence, bool isPadding = false);
  mlir::Value getWindow(Span rows);

  LocBuilder &b;
  StatefulOp op;
  CUDAScheduleAttr schedule;
  const KernelOperands &operands;
  Span channels;
  int64_t lanes, history;
  /// W, if there is a window.
  int64_t width = 0;
  Arithmetic arithmetic;
  TileEmitter tiles;
  /// The last W samples, and then the tokens in hand.
  mlir::Value window;
};

} // namespace ccv

#endif // CCV_LIB_CODEGEN_CUDA_THREADEMITTER_H
