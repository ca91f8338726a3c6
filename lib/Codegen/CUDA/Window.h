//===- Window.h - Samples in the registers of a thread ----------*- C++ -*-===//

#ifndef CCV_LIB_CODEGEN_CUDA_WINDOW_H
#define CCV_LIB_CODEGEN_CUDA_WINDOW_H

#include "ccv/Codegen/TileEmitter.h"

namespace ccv {

/// Makes the rows of some scratch opaque to LLVM, and keeps it from moving any
/// load past this point. It would sink a load to its first use, or lift that
/// use to a load in a branch, and the thread would then wait for each load in
/// turn. This costs no instruction.
void pinLoads(LocBuilder &b, mlir::Value scratch);

/// Holds a few channels' coefficients, some past samples and the tokens that
/// follow them. Every index into it is a constant, so all of it is registers.
/// Tokens count from 0, and the past samples are the negative ones.
class Window {
public:
  Window(LocBuilder &b, const KernelOperands &operands, TileEmitter &tiles,
         const Arithmetic &arithmetic, Span channels, int64_t numPast,
         int64_t numTokens);

  mlir::Value get(int64_t first, int64_t count) const;

  /// Loads those of the tokens from `first` to `last` that `sequence` has.
  void load(const Sequence &sequence, int64_t first, int64_t last);
  void loadCoefficients();

  /// Computes the output of one token, and stores it if `isWanted`. The code
  /// for each token must dominate that for the next.
  void emitOutput(const Sequence &sequence, int64_t token,
                  mlir::Value isWanted);

private:
  mlir::Value allocateLike(mlir::Value tile, mlir::Type elementType);
  mlir::Value widen(mlir::Value tile);

  LocBuilder &b;
  const KernelOperands &operands;
  TileEmitter &tiles;
  const Arithmetic &arithmetic;
  Span channels;
  int64_t lanes, numPast;
  mlir::Value samples, weights, bias;
  /// The samples that the outputs so far have used, as f32.
  llvm::SmallVector<mlir::Value> widened;
};

} // namespace ccv

#endif // CCV_LIB_CODEGEN_CUDA_WINDOW_H
