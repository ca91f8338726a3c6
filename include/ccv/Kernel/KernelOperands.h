//===- KernelOperands.h - A kernel's view of its operands -------*- C++ -*-===//

#ifndef CCV_KERNEL_KERNELOPERANDS_H
#define CCV_KERNEL_KERNELOPERANDS_H

#include "ccv/Emit/Batch.h"
#include "ccv/Emit/Tiles.h"

namespace ccv {

/// A GPU's widest load or store.
inline constexpr int64_t maxAccessBytes = 16;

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

  /// Returns operands of which those with a row for each token have only some
  /// `tokens` of `sequence`. The address of each is then one addition away from
  /// the first's. To their tiles, that sequence starts at row 0.
  KernelOperands cutTo(const Sequence &sequence, Span tokens) const;

  /// A *column* is some adjacent tokens of one channel. Returns an i1: whether
  /// those that start at row 0 of a cut are aligned to `maxAccessBytes`.
  mlir::Value buildAreColumnsAligned() const;
  /// Returns operands whose tiles promise that, if their columns are whole
  /// words. They must then start at a word too.
  KernelOperands assumeAlignedColumns() const;
  /// The tokens in such a word.
  int64_t getColumnWord() const;

  /// Whether there are tiles of the operand. A state of no samples has none.
  bool has(Operand operand) const { return views[operand].has_value(); }

  /// The two states may be the same memory.
  mlir::Value getOldState(const Sequence &sequence, Span samples,
                          Span channels) const {
    return getState(ccv::getOldState(getOp().getKind()), sequence.readSlot,
                    samples, channels);
  }
  mlir::Value getNewState(const Sequence &sequence, Span samples,
                          Span channels) const {
    return getState(ccv::getNewState(getOp().getKind()), sequence.writeSlot,
                    samples, channels);
  }

  /// Tokens count from the start of `sequence`.
  mlir::Value getStateUpdate(const Sequence &sequence, Span tokens,
                             Span channels) const {
    return getTokens(Operand::StateUpdate, sequence, tokens, channels);
  }

  mlir::Value getInputGrad(const Sequence &sequence, Span tokens,
                           Span channels) const {
    return getTokens(Operand::InputGrad, sequence, tokens, channels);
  }

  /// Returns the [K] of `tap_delta` for one token and group.
  mlir::Value getTapDeltas(const Sequence &sequence, Index token,
                           Index group) const {
    return getSlice(b, deltas,
                    {sequence.start + token, {0, getOp().getNumTaps()}, group});
  }

  // These serve the gradients of their operands too.
  mlir::Value getState(Operand operand, Index slot, Span samples,
                       Span channels) const;
  mlir::Value getWeights(Span taps, Span channels,
                         Operand operand = Operand::Weight) const;
  /// Null if there is none.
  mlir::Value getBias(Span channels, Operand operand = Operand::Bias) const;

private:
  // Only its seams may hand these out, since they apply the regions. A gradient
  // has none.
  friend class TileEmitter;
  friend class GradientEmitter;
  friend class StrandEmitter;
  friend class StripEmitter;

  /// For an operand with a row for each token, which count from the start of
  /// `sequence`.
  mlir::Value getTokens(Operand operand, const Sequence &sequence, Span tokens,
                        Span channels) const;

  /// Returns the [N, C / g] deltas of one tap.
  mlir::Value getDeltas(Index tap) const;
  /// Returns a tile of each of `inputs`, with the scalars as they are.
  llvm::SmallVector<mlir::Value> getFused(mlir::ValueRange inputs,
                                          const Sequence &sequence, Span tokens,
                                          Span channels) const;
  mlir::Value getTile(mlir::Value view, llvm::ArrayRef<Span> spans) const;
  mlir::Value buildAreAligned(llvm::ArrayRef<mlir::Value> arrays,
                              int64_t bytes) const;
  int64_t scaleAlignment(mlir::Value view, int64_t bytes) const;
  /// Returns the views that have an element for each token and channel.
  llvm::SmallVector<mlir::Value *> listTokenViews();
  bool hasColumns(mlir::Value view) const;

  LocBuilder &b;
  int64_t alignment = 0;
  bool areColumnsAligned = false;
  PerOperand<mlir::Value> views;
  /// The regions' inputs: scalars, and [N, C] views with strides of 0 where
  /// they are broadcast.
  llvm::SmallVector<mlir::Value> producerInputs, consumerInputs;
  /// [N, taps, C / g], where getDeltaIndex finds a tap, and the [N, 1] mask of
  /// the dynamic mode. Each may be null.
  mlir::Value deltas, mask;
};

} // namespace ccv

#endif // CCV_KERNEL_KERNELOPERANDS_H
