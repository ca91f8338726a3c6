//===- RegisterWindow.h - Samples in the registers of a thread --*- C++ -*-===//

#ifndef CCV_LIB_KERNEL_CUDA_REGISTERWINDOW_H
#define CCV_LIB_KERNEL_CUDA_REGISTERWINDOW_H

#include "ccv/Kernel/TileEmitter.h"

namespace ccv {

/// Makes the rows of some scratch opaque to LLVM, and keeps it from moving any
/// load past this point. It would sink a load to its first use, or lift that
/// use to a load in a branch, and the thread would then wait for each load in
/// turn. This costs no instruction.
void pinLoads(LocBuilder &b, mlir::Value scratch);

/// Copies of some operands' rows, in registers.
class StagedRows {
public:
  StagedRows(LocBuilder &b, TileEmitter &tiles, int64_t numRows)
      : b(b), tiles(tiles), numRows(numRows) {}

  /// Copies a tile of each operand to the rows from `first` on.
  void load(mlir::ValueRange operands, int64_t first);
  /// Scalars stand for themselves.
  llvm::SmallVector<mlir::Value> get(int64_t first, int64_t count) const;
  void pin(int64_t first, int64_t count) const;
  bool isEmpty() const { return copies.empty(); }

private:
  LocBuilder &b;
  TileEmitter &tiles;
  int64_t numRows;
  llvm::SmallVector<mlir::Value> copies;
  /// To pin a broadcast would give each of its elements a register.
  llvm::SmallVector<bool> isPinned;
};

/// Holds a few channels' coefficients, some past samples and the tokens that
/// follow them. Every index into it is a constant, so all of it is registers.
/// Tokens count from 0, and the past samples are the negative ones.
class RegisterWindow {
public:
  /// `type` is that of the samples, which are widened if it is a pool's.
  RegisterWindow(LocBuilder &b, const KernelOperands &operands,
                 TileEmitter &tiles, const Arithmetic &arithmetic,
                 Span channels, int64_t numPast, int64_t numTokens,
                 mlir::Type type);

  mlir::Value get(int64_t first, int64_t count) const;

  /// Loads those of the tokens from `first` to `last` that `sequence` has.
  void load(const Sequence &sequence, int64_t first, int64_t last);
  /// Loads one token, which may be a past one.
  void loadSamples(const Sequence &sequence, int64_t token);
  /// Keeps these tokens' loads ahead of the loads that follow.
  void pin(int64_t first, int64_t count);
  /// Must come between the loads of these samples and their use. The producer
  /// runs only here, since it would wait for each load in turn.
  void settle(int64_t first, int64_t count);
  void loadCoefficients();

  /// Computes the output of one token, and stores it if `isWanted`. The code
  /// for each token must dominate that for the next.
  void emitOutput(const Sequence &sequence, int64_t token,
                  mlir::Value isWanted);

private:
  mlir::Value widen(mlir::Value tile);
  void loadDeltas(const Sequence &sequence, int64_t token);
  Deltas getDeltas(int64_t token) const;

  LocBuilder &b;
  const KernelOperands &operands;
  TileEmitter &tiles;
  const Arithmetic &arithmetic;
  Span channels;
  int64_t lanes, numPast;
  mlir::Value samples, weights, bias;
  /// Whether the samples are made from `sources`, and not just loaded.
  bool hasSources;
  /// What the producer takes for each sample, and the consumer for each token.
  StagedRows sources, consumed;
  /// Those of each tap, and then any mask.
  StagedRows deltas;
  /// The samples that the outputs so far have used, as f32.
  llvm::SmallVector<mlir::Value> widened;
};

} // namespace ccv

#endif // CCV_LIB_KERNEL_CUDA_REGISTERWINDOW_H
