//===- KernelOperands.h - A kernel's view of its operands -------*- C++ -*-===//

#ifndef CCV_KERNEL_KERNELOPERANDS_H
#define CCV_KERNEL_KERNELOPERANDS_H

#include "ccv/Emit/Batch.h"
#include "ccv/Emit/Tiles.h"

namespace ccv {

/// Hands out tiles of an op's memrefs. Every tile is [time, channel], whatever
/// the operand's own order, so that only its strides tell how it is laid out.
/// Its elements are those of Storage.h.
class KernelOperands : public Batch {
public:
  /// Emits the views at the insertion point of `b`.
  KernelOperands(LocBuilder &b, StatefulOp op, Trust trust);

  /// The element type of the tiles of samples.
  mlir::Type getStorageType() const;
  /// The same for the states, which is wider in a pool of f32.
  mlir::Type getStateStorageType() const;

  /// Returns an i1: whether the contiguous runs of all tiles start on multiples
  /// of `bytes`, given that their first channels are multiples of that many.
  /// For elements narrower than the samples, that is fewer bytes in proportion.
  mlir::Value buildIsAligned(int64_t bytes) const;
  Index getOutputAddress() const;
  /// Each returns an i1: whether whole cache lines of channels can be written
  /// past the caches.
  mlir::Value buildCanStreamOutput() const;
  mlir::Value buildCanStreamState() const;
  /// Returns operands whose tiles promise what buildIsAligned tests.
  KernelOperands assumeAligned(int64_t bytes) const;

  /// Returns operands of which those with a row for each token have only
  /// `rows`. The address of each is then one addition away from the first's.
  KernelOperands cutTo(Span rows) const;

  /// Tokens count from the start of `sequence`.
  mlir::Value getStateUpdate(const Sequence &sequence, Span tokens,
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
  // Only its seams may hand these out.
  friend class TileEmitter;
  /// A commit's tokens are the input too.
  mlir::Value getInput(const Sequence &sequence, Span tokens,
                       Span channels) const;
  mlir::Value getOutput(const Sequence &sequence, Span tokens,
                        Span channels) const;

  /// Returns a tile of each of `views`, with the scalars as they are.
  llvm::SmallVector<mlir::Value> getFused(mlir::ValueRange views,
                                          const Sequence &sequence, Span tokens,
                                          Span channels) const;
  mlir::Value getTile(mlir::Value view, llvm::ArrayRef<Span> spans) const;
  mlir::Value buildAreAligned(llvm::ArrayRef<mlir::Value> views,
                              int64_t bytes) const;
  int64_t scaleAlignment(mlir::Value view, int64_t bytes) const;

  LocBuilder &b;
  int64_t alignment = 0;
  /// Null where the kernel has no use for the operand.
  mlir::Value input, output, weight, bias, oldState, newState, stateUpdate;
  /// The regions' inputs: scalars, and [N, C] views with strides of 0 where
  /// they are broadcast.
  llvm::SmallVector<mlir::Value> producerInputs, consumerInputs;
  /// In the dynamic mode, the [N, C / g] deltas of each tap, and then the mask.
  llvm::SmallVector<mlir::Value> dynamicInputs;
};

} // namespace ccv

#endif // CCV_KERNEL_KERNELOPERANDS_H
