//===- Batch.h - A batch's sequences and slots ------------------*- C++ -*-===//

#ifndef CCV_EMIT_BATCH_H
#define CCV_EMIT_BATCH_H

#include "ccv/Contract/Constraints.h"
#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "ccv/Emit/Tiles.h"

namespace ccv {

/// A path through a tree, which is found by climbing from its last token.
struct TreePath {
  Index tip;
  /// After this many steps, each token's parent is the token before it. So no
  /// climb need go further, and a chain needs none.
  Index stepsToTrunk;
};

struct Sequence {
  Index index;
  /// Its first row of the input and the output.
  Index start;
  /// In a commit, the number of accepted tokens.
  Index length;

  /// Where its state is read and written. Without a pool, both are `index`.
  Index readSlot = 0, writeSlot = 0;
  /// Each is an i1, which is a constant where the op leaves no choice. The last
  /// two say nothing about padding.
  mlir::Value isPadding, readsState, writesState;
  /// Only SlotMap needs this.
  Index cursor = 0;
  /// An i1: whether it breaks R4, R7 or R9, which makes it padding too. It is
  /// null where the rules were checked, or there is no pool.
  mlir::Value isBroken;
  /// Set if its tokens are those of one path.
  std::optional<TreePath> path;
};

/// Reads the integer operands of an op, on tensors or on memrefs. Every
/// lowering learns from this where the sequences and their states are.
class Batch {
public:
  /// Whether the R rules were checked before the op runs. If not, whatever is
  /// read is clamped to the buffers.
  enum class Trust : uint8_t { Checked, Unchecked };

  /// Emits the sizes at the insertion point of `b`.
  Batch(LocBuilder &b, StatefulOp op, Trust trust);

  StatefulOp getOp() const { return op; }
  /// N, which is 0 for a commit.
  Index getNumTokens() const { return numTokens; }
  Index getNumSequences() const { return numSequences; }
  Index getNumChannels() const { return numChannels; }
  /// L, where there are no offsets.
  Index getCommonLength() const { return commonLength; }
  /// W, which is P without a pool.
  Index getStateWidth() const { return stateWidth; }
  bool hasState() const { return stateWidth.getConstant() != 0; }
  /// Returns an i1: whether the call's phase is decode.
  mlir::Value isDecodeStep() const;
  /// S.
  Index getNumSlots() const;
  /// U.
  Index getCapacity() const;
  /// M, which may be 0.
  Index getNumSnapshots() const;

  /// Reads one element as it is. Absent offsets are those of sequences of one
  /// length, and absent slots count from 0.
  Index load(Operand operand, Index position) const;
  Index load(Operand operand, Index row, Index column) const;
  /// The same for `slots` or `write_slots`, with -1 for the pad slot.
  Index loadSlot(Operand operand, Index position) const;
  /// Returns an i1: whether R7 holds for a sequence that has tokens.
  mlir::Value isCursorValid(Index cursor, Index length) const;
  /// A narrow index gives a sequence of narrow numbers.
  Sequence loadSequence(Index index) const;
  /// Returns `sequence` as it would be if it ended at one of its snapshots, and
  /// wrote that slot.
  Sequence loadSnapshot(Sequence sequence, Index number) const;
  /// Returns an i1: whether R4 or R9 holds for all snapshots of a sequence.
  mlir::Value areSnapshotsValid(const Sequence &sequence, Rule rule) const;
  /// Emits a loop over those that are written, for a sequence that is not
  /// padding. It must come before the sequence's own slot is written.
  void forEachSnapshot(const Sequence &sequence,
                       llvm::function_ref<void(const Sequence &)> emit,
                       llvm::MutableArrayRef<mlir::Value> arrays = {}) const;
  /// Returns the last sequence that starts at or before `row`, or else the
  /// first. The batch must have one.
  Index findSequence(Index row) const;
  /// The rows past the last sequence, as one that has no state.
  Sequence loadTail() const;
  /// Returns a sequence whose tokens follow each other, and that leaves the
  /// same state. For a tree, that is the end of the path to its last token.
  Sequence followPath(const Sequence &sequence) const;
  /// Returns such a sequence for the taps of one token, and its number there.
  std::pair<Sequence, Index> findContext(const Sequence &sequence,
                                         Index token) const;
  /// Whether a sequence's tokens lie only where findToken says.
  bool isScattered(const Sequence &sequence) const;
  /// Returns the row of a token, counted from the start of its sequence.
  Index findToken(const Sequence &sequence, Index token) const;
  /// The most leading tokens of a sequence whose taps may reach its state.
  Index countHead(const Sequence &sequence) const;

  /// The number of leading tokens that `sequence` captures.
  Index loadCaptureCount(const Sequence &sequence) const;

  /// Returns the sequence of each row, which is B for a row past the last, from
  /// one linalg op.
  mlir::Value findOwnersOfRows(Temporaries &temporaries) const;

private:
  Index clamp(Index value, Index low, Index high) const;
  Index dropPadSlot(Index slot) const;
  void loadSlots(Sequence &sequence) const;
  void loadCursor(Sequence &sequence) const;
  struct Climb {
    Index token, steps, stepsToTrunk;
  };
  Climb climb(const Sequence &sequence, Index token, Index most) const;
  Sequence followPath(Sequence sequence, Index most) const;

  LocBuilder &b;
  // MLIR's handles have no const methods.
  mutable StatefulOp op;
  Trust trust;
  Index numTokens = 0, numSequences = 0, numChannels = 0, stateWidth = 0;
  Index commonLength = 0;
};

} // namespace ccv

#endif // CCV_EMIT_BATCH_H
