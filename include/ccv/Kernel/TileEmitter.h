//===- TileEmitter.h - The steps of a tuned kernel --------------*- C++ -*-===//
//
// A sequence of L tokens has a head, its first min(L, P) tokens, whose taps
// reach into the state, and a body, whose taps read the input alone. One owner
// computes a channel's head and only then writes its new state, so the two
// states may share memory. Any number of workers may share the body. A tree is
// all head.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_KERNEL_TILEEMITTER_H
#define CCV_KERNEL_TILEEMITTER_H

#include "ccv/Emit/Arithmetic.h"
#include "ccv/Kernel/KernelOperands.h"

namespace ccv {

/// Emits an error unless a schedule, with or without a window, can expand `op`.
llvm::LogicalResult checkExpandable(StatefulOp op, bool window);

/// Returns how many old samples a window holds, if that is static. Of a slot
/// with a cursor it needs only the history, unless it takes the `wholeSlot`.
std::optional<int64_t> getWindowWidth(StatefulOp op, bool wholeSlot);

/// Whether a pool of this type has each channel's samples together. Those of
/// one token are then slow to reach by themselves.
bool hasSamplesInnermost(mlir::Type pool);

/// A register's worth of channels, and where their coefficients are.
struct ChannelTile {
  /// Of constant size.
  Span channels;
  TapFn weights;
  mlir::Value bias;
};

/// Some tokens of a sequence.
struct Samples {
  Sequence sequence;
  Span tokens;
  /// What the channels that are asked of these count from.
  Index firstChannel = 0;
  /// Where they lie, if findRow has worked that out.
  mlir::Value row;
  /// With a producer or a wide pool, `row` holds only samples of the old state.
  /// This i1 tells whether these are.
  mlir::Value isOld;
};

/// Some elements of the output.
struct Results {
  Sequence sequence;
  Span tokens, channels;
};

/// Emits those steps as linalg ops on tiles of static shape. A schedule decides
/// which tiles there are, and who runs them in what order.
class TileEmitter {
public:
  /// Scratch is allocated at the start of `scratchBlock`.
  TileEmitter(LocBuilder &b, mlir::Block *scratchBlock,
              const KernelOperands &operands, const Arithmetic &arithmetic);

  /// See allocateScratch.
  mlir::Value allocate(llvm::ArrayRef<int64_t> shape, mlir::Type elementType);

  /// Returns scratch of the shape and type of a tile.
  mlir::Value allocateLike(mlir::Value tile, mlir::Type elementType = nullptr);

  /// Returns a tile to read samples from, which the producer has computed if
  /// there is one. It is of the state's type if they may be old ones.
  mlir::Value loadSamples(const Samples &samples, Span channels);
  /// The same in two steps, between which the sources may be staged. They are
  /// the input's tile, and then the producer's inputs.
  llvm::SmallVector<mlir::Value> getSources(const Samples &samples,
                                            Span channels);
  void produce(mlir::ValueRange sources, mlir::Value to);
  /// Asks for the cache lines that one sample is made from.
  void prefetchSample(const Sequence &sequence, Index token, Index channel);
  /// Emits `to = ` the samples, where `to` may be of the state's type.
  void copySamples(const Samples &samples, Span channels, mlir::Value to);

  /// Returns the deltas of some results. Their channels must be one, or
  /// a tile that starts at a multiple of its size or ends at C.
  Deltas loadDeltas(const Results &results);

  /// Has `compute` write a tile of results, and stores what the consumer makes
  /// of them. No result leaves a kernel otherwise. Given `isWanted`, an i1,
  /// they are computed in any case, and stored only if it is true. `staged` may
  /// hold copies of the consumer's inputs.
  void storeResults(const Results &results,
                    llvm::function_ref<void(mlir::Value)> compute,
                    mlir::Value isWanted = nullptr,
                    mlir::ValueRange staged = {});
  llvm::SmallVector<mlir::Value> getConsumerInputs(const Results &results);
  /// Stores some output of a sequence that is padding.
  void storePadding(const Results &results);
  /// Sets every bit of some output, which is a NaN in each float type.
  void storeNaN(const Results &results);

  /// Whether a result that is stored twice could differ the second time.
  bool mayReadOutput() const;
  /// Returns the tile of the output for such results, and else none.
  llvm::SmallVector<mlir::Value> locateUpdated(const Results &results);

  /// Locates one token, once for a whole loop over `channels`. A negative token
  /// is row `oldRow` of `window`, which holds the old state of those channels.
  /// So the first tokens of a sequence need no code of their own.
  Samples findRow(const Sequence &sequence, Index token, Span channels,
                  mlir::Value window, Index oldRow);

  /// Emits the outputs of `tokens`, a constant number of them in the body.
  void emitBody(const Sequence &sequence, Span tokens, const ChannelTile &tile);

  /// Emits the head and the new state with no scratch that grows with W.
  void emitHeadInMemory(const Sequence &sequence, const ChannelTile &tile);

  /// Emits only the new state, in the same way.
  void emitNewState(const Sequence &given, Span channels);
  /// Emits `to = ` some rows of the old state, or zeros if there is none.
  void loadOldState(const Sequence &sequence, Span samples, Span channels,
                    mlir::Value to);

  /// Emits one row of `state_update`: the token if it is among the first
  /// `count`, and else zeros.
  void emitCapture(const Sequence &sequence, Index token, Index count,
                   Span channels);

private:
  mlir::Value gatherSamples(Samples samples, Span channels);
  mlir::Value getOutput(const Results &results);
  mlir::Value spreadGroups(mlir::Value view, Span rows, Span channels,
                           int64_t groupSize);
  void emitHeadFromMemory(const Sequence &sequence, const ChannelTile &tile);
  void emitOutput(const Sequence &sequence, Span tokens,
                  const ChannelTile &tile, llvm::ArrayRef<TapRun> runs);

  LocBuilder &b;
  mlir::Block *scratchBlock;
  const KernelOperands &operands;
  Arithmetic arithmetic;
  /// Null where there is none.
  mlir::Block *producer, *consumer;
  int64_t dilation;
  int64_t history;
};

} // namespace ccv

#endif // CCV_KERNEL_TILEEMITTER_H
