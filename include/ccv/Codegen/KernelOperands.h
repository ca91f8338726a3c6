//===- KernelOperands.h - A kernel's view of its operands -------*- C++ -*-===//

#ifndef CCV_CODEGEN_KERNELOPERANDS_H
#define CCV_CODEGEN_KERNELOPERANDS_H

#include "ccv/Conversion/CCVToLinalg/Tiles.h"
#include "ccv/Dialect/IR/CCVOps.h"

namespace ccv {

/// One sequence of the batch.
struct Sequence {
  Index index;
  /// Its first row of the input and the output.
  Index start;
  Index length;
};

/// Hands out tiles of an op's memrefs. Every tile is [time, channel], whatever
/// the operand's own order, so that only its strides tell how it is laid out.
/// 16-bit floats appear as i16: LLVM would move them through f32, which is slow
/// and changes the bits of a NaN.
///
/// This is all that a schedule knows about where sequences and states live.
class KernelOperands {
public:
  /// Whether the R rules were checked before the kernel runs. If not, sequences
  /// are clamped to their buffers.
  enum class Trust : uint8_t { Checked, Unchecked };

  /// Emits the views at the insertion point of `b`.
  KernelOperands(LocBuilder &b, VarlenCausalConvOp op, Trust trust);

  Index getNumTokens() const { return numTokens; }
  Index getNumSequences() const { return numSequences; }
  Index getNumChannels() const { return numChannels; }
  /// The element type of the tiles of tokens and states.
  mlir::Type getStorageType() const;

  /// Returns an i1: whether the contiguous runs of all tiles start on multiples
  /// of `bytes`, given that their first channels are multiples of that many.
  mlir::Value buildIsAligned(int64_t bytes) const;
  /// Returns operands whose tiles promise as much.
  KernelOperands assumeAligned(int64_t bytes) const;

  Index loadOffset(Index position) const;
  /// A narrow index gives a narrow start and length.
  Sequence loadSequence(Index index) const;
  /// The number of leading tokens that `sequence` captures.
  Index loadCaptureCount(const Sequence &sequence) const;

  /// Tokens count from the start of `sequence`.
  mlir::Value getInput(const Sequence &sequence, Span tokens,
                       Span channels) const;
  mlir::Value getOutput(const Sequence &sequence, Span tokens,
                        Span channels) const;
  mlir::Value getCaptured(const Sequence &sequence, Span tokens,
                          Span channels) const;
  /// The two states may be the same memory.
  mlir::Value getOldState(const Sequence &sequence, Span samples,
                          Span channels) const;
  mlir::Value getNewState(const Sequence &sequence, Span samples,
                          Span channels) const;
  mlir::Value getWeights(Span taps, Span channels) const;
  /// Null if there is no bias.
  mlir::Value getBias(Span channels) const;

private:
  mlir::Value getTile(mlir::Value view, llvm::ArrayRef<Span> spans) const;

  LocBuilder &b;
  Trust trust;
  int64_t capacity;
  int64_t alignment = 0;
  Index numTokens, numSequences, numChannels;
  mlir::Value offsets, captureCount;
  mlir::Value input, output, weight, bias, oldState, newState, captured;
};

} // namespace ccv

#endif // CCV_CODEGEN_KERNELOPERANDS_H
