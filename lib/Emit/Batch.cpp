//===- Batch.cpp - A batch's sequences and slots --------------------------===//

#include "ccv/Emit/Batch.h"
#include "ccv/Contract/Call.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace ccv;
using namespace mlir;

Batch::Batch(LocBuilder &b, StatefulOp op, Trust trust)
    : b(b), op(op), trust(trust) {
  Value state = op.getArray(getOldState(op.getKind()));
  Value input = op.getArray(Operand::Input);
  Value slots =
      op.getArray(op.hasSnapshots() ? Operand::SnapshotSlots : Operand::Slots);
  if (input)
    numTokens = getSize(b, input, 0);
  if (Value offsets = op.getArray(Operand::Offsets)) {
    numSequences = getSize(b, offsets, 0) - 1;
  } else {
    numSequences = getSize(b, slots ? slots : state, 0);
    if (input && !op.isStacked())
      commonLength = numTokens / max(numSequences, 1);
  }
  if (op.isStacked()) {
    commonLength = getSize(b, input, 1);
    numTokens = numTokens * commonLength;
  }
  numChannels = getSize(b, input ? input : state, op.isStacked() ? 2 : 1);
  std::optional<int64_t> width = op.getStateWidth();
  stateWidth = width ? *width : getSize(b, state, 2);
}

Value Batch::isDecodeStep() const {
  return isAtMost(b, numTokens, numSequences * maxDecodeLength);
}

Index Batch::getNumSlots() const {
  return getSize(b, op.getArray(Operand::StatePool), 0);
}

Index Batch::getCapacity() const {
  if (op.convolves())
    return op.getContractAttributes().captureCapacity;
  return getSize(b, op.getArray(Operand::Captured), 1);
}

Index Batch::getNumSnapshots() const {
  return op.hasSnapshots() ? getSize(b, op.getArray(Operand::SnapshotSlots), 1)
                           : 0;
}

Index Batch::load(Operand operand, Index position) const {
  if (Value array = op.getArray(operand))
    return Index(b, loadElement(b, array, position));
  return operand == Operand::Slots ? position : position * commonLength;
}

Index Batch::load(Operand operand, Index row, Index column) const {
  return Index(b, loadElement(b, op.getArray(operand), {row, column}));
}

Index Batch::loadSlot(Operand operand, Index position) const {
  return dropPadSlot(load(operand, position).narrowLike(position));
}

Index Batch::dropPadSlot(Index slot) const {
  int64_t padSlot = op.getContractAttributes().padSlot;
  return padSlot < 0 ? slot : select(b, isEqual(b, slot, padSlot), -1, slot);
}

Value Batch::isCursorValid(Index cursor, Index length) const {
  if (op.getLayoutKind() == StateLayout::Ring)
    return isAtMost(b, 0, cursor);
  Index most = stateWidth - op.getHistorySize() + 1;
  return allOf(b,
               {isLess(b, 0, cursor), isAtMost(b, max(cursor, length), most)});
}

Index Batch::clamp(Index value, Index low, Index high) const {
  if (trust == Trust::Checked)
    return value;
  return min(max(value, low), high.narrowLike(value));
}

Sequence Batch::loadSequence(Index index) const {
  auto loadAt = [&](Operand operand, Index position) {
    return load(operand, position).narrowLike(index);
  };
  Sequence sequence{index, 0, 0};
  if (op.convolves()) {
    Index start = clamp(loadAt(Operand::Offsets, index), 0, numTokens);
    Index end = clamp(loadAt(Operand::Offsets, index + 1), start, numTokens);
    sequence = {index, start, end - start};
  } else {
    sequence.length = clamp(loadAt(Operand::Accepted, index), 0, getCapacity());
  }
  loadSlots(sequence);
  if (op.hasCursor())
    loadCursor(sequence);
  return sequence;
}

void Batch::loadSlots(Sequence &sequence) const {
  Index index = sequence.index;
  sequence.readSlot = sequence.writeSlot = index;
  Value padding = op.getArray(Operand::Padding);
  sequence.isPadding =
      padding ? loadElement(b, padding, index) : getBool(b, false);
  sequence.readsState = sequence.writesState = getBool(b, true);
  if (!hasPool(op.getKind()))
    return;

  sequence.readSlot = sequence.writeSlot = loadSlot(Operand::Slots, index);
  sequence.isPadding =
      anyOf(b, {isLess(b, sequence.readSlot, 0), sequence.isPadding});
  if (Value flags = op.getArray(Operand::HasInitialState))
    sequence.readsState = loadElement(b, flags, index);
  if (op.getArray(Operand::WriteSlots)) {
    sequence.writeSlot = loadSlot(Operand::WriteSlots, index);
    sequence.writesState = isAtMost(b, 0, sequence.writeSlot);
  }
  if (trust == Trust::Checked)
    return;
  sequence.isBroken =
      isAtMost(b, getNumSlots(), max(sequence.readSlot, sequence.writeSlot));
  if (op.hasSnapshots())
    sequence.isBroken = anyOf(
        b, {sequence.isBroken, negate(b, areSnapshotsValid(sequence, Rule::R4)),
            negate(b, areSnapshotsValid(sequence, Rule::R9))});
  sequence.isPadding = anyOf(b, {sequence.isPadding, sequence.isBroken});
}

/// A sequence with no tokens touches no slot, so it counts as padding.
void Batch::loadCursor(Sequence &sequence) const {
  sequence.cursor =
      load(Operand::Cursor, sequence.index).narrowLike(sequence.index);
  sequence.isPadding =
      anyOf(b, {sequence.isPadding, isAtMost(b, sequence.length, 0)});
  if (trust == Trust::Checked)
    return;
  Value isInvalid = negate(b, isCursorValid(sequence.cursor, sequence.length));
  sequence.isBroken =
      anyOf(b, {sequence.isBroken,
                allOf(b, {negate(b, sequence.isPadding), isInvalid})});
  sequence.isPadding = anyOf(b, {sequence.isPadding, isInvalid});
}

Sequence Batch::loadSnapshot(Sequence sequence, Index number) const {
  sequence.length = load(Operand::SnapshotEnds, sequence.index, number);
  sequence.writeSlot =
      dropPadSlot(load(Operand::SnapshotSlots, sequence.index, number));
  sequence.writesState = isAtMost(b, 0, sequence.writeSlot);
  return sequence;
}

Value Batch::areSnapshotsValid(const Sequence &sequence, Rule rule) const {
  Index count = select(b, sequence.isPadding, 0, getNumSnapshots());
  return buildAll(b, 0, count, 1, [&](Index number) {
    Sequence snapshot = loadSnapshot(sequence, number);
    if (rule == Rule::R4)
      return isLess(b, snapshot.writeSlot, getNumSlots());
    return anyOf(b,
                 {negate(b, snapshot.writesState),
                  allOf(b, {isAtMost(b, 0, snapshot.length),
                            isAtMost(b, snapshot.length, sequence.length)})});
  });
}

void Batch::forEachSnapshot(const Sequence &sequence,
                            function_ref<void(const Sequence &)> emit,
                            MutableArrayRef<Value> arrays) const {
  buildFor(b, 0, getNumSnapshots(), 1, arrays, [&](Index number) {
    Sequence snapshot = loadSnapshot(sequence, number);
    buildIf(b, snapshot.writesState, arrays, [&] { emit(snapshot); });
  });
}

Index Batch::findSequence(Index row) const {
  if (!op.getArray(Operand::Offsets))
    return min(max(row, 0) / max(commonLength, 1).narrowLike(row),
               numSequences.narrowLike(row) - 1);
  auto startsBy = [&](Index index) {
    return isAtMost(b, load(Operand::Offsets, index), row);
  };
  // With flags, the real sequences are likely few and first. These loads do not
  // wait for each other, as those of the search do.
  Index end = numSequences;
  if (op.getArray(Operand::Padding))
    for (int64_t guess : {512, 64, 8}) {
      Index index = min(guess, numSequences);
      end = select(b, startsBy(index), end, index);
    }
  return (buildPartitionPoint(b, 1, end, startsBy) - 1).narrowLike(row);
}

Sequence Batch::loadTail() const {
  Index start = clamp(load(Operand::Offsets, numSequences), 0, numTokens);
  return {numSequences, start, numTokens - start};
}

/// Goes from a token to its parent, at most `most` times and no further than to
/// the history. Returns where it gets to, and in how many steps.
Batch::Climb Batch::climb(const Sequence &sequence, Index token,
                          Index most) const {
  auto getValues = [&](const Climb &climbed) -> SmallVector<Value> {
    return {climbed.token.getValue(b), climbed.steps.getValue(b),
            climbed.stepsToTrunk.getValue(b)};
  };
  auto read = [&](ValueRange values) -> Climb {
    return {Index(b, values[0]), Index(b, values[1]), Index(b, values[2])};
  };
  SmallVector<Value> first = getValues({token, 0, 0});
  auto loop = scf::WhileOp::create(b, ValueRange(first).getTypes(), first,
                                   nullptr, nullptr);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBeforeBody());
  Climb at = read(loop.getBeforeArguments());
  scf::ConditionOp::create(
      b, allOf(b, {isAtMost(b, 0, at.token), isLess(b, at.steps, most)}),
      loop.getBeforeArguments());

  b.setInsertionPointToStart(loop.getAfterBody());
  at = read(loop.getAfterArguments());
  Index before = at.token - 1, steps = at.steps + 1;
  Index parent =
      clamp(load(Operand::Parents, sequence.start + at.token), -1, before);
  Value skips = allOf(b, {isAtMost(b, 0, parent), isLess(b, parent, before)});
  scf::YieldOp::create(
      b, getValues({parent, steps, select(b, skips, steps, at.stepsToTrunk)}));
  return read(loop.getResults());
}

Sequence Batch::followPath(Sequence sequence, Index most) const {
  if (!op.hasTrees())
    return sequence;
  Index tip = sequence.length - 1;
  Climb whole = climb(sequence, tip, most);
  sequence.path = {tip, whole.stepsToTrunk};
  sequence.length = whole.steps;
  return sequence;
}

Sequence Batch::followPath(const Sequence &sequence) const {
  return followPath(sequence, stateWidth);
}

std::pair<Sequence, Index> Batch::findContext(const Sequence &sequence,
                                              Index token) const {
  if (!op.hasTrees())
    return {sequence, token};
  Sequence path = sequence;
  path.length = token + 1;
  path = followPath(path, op.getHistorySize() + 1);
  return {path, path.length - 1};
}

bool Batch::isScattered(const Sequence &sequence) const {
  return sequence.path || op.getArray(Operand::Path);
}

Index Batch::findToken(const Sequence &sequence, Index token) const {
  if (sequence.path) {
    Index steps = sequence.length - 1 - token;
    Climb branch = climb(sequence, sequence.path->tip,
                         min(steps, sequence.path->stepsToTrunk));
    return max(branch.token - max(steps - branch.steps, 0), 0);
  }
  if (!op.getArray(Operand::Path))
    return token;
  // A mover may locate a token that it then has no use for.
  return selectLazily(
      b, isLess(b, token, sequence.length),
      [&] {
        return clamp(load(Operand::Path, sequence.index, token), 0,
                     getCapacity() - 1);
      },
      0);
}

/// Any token of a tree may be a child of the history.
Index Batch::countHead(const Sequence &sequence) const {
  int64_t history = op.getHistorySize();
  return op.hasTrees() && history > 0 ? sequence.length : history;
}

Index Batch::loadCaptureCount(const Sequence &sequence) const {
  Index count = max(load(Operand::CaptureCount, sequence.index), 0);
  return min(count, min(sequence.length, getCapacity()));
}

Value Batch::findOwnersOfRows(Temporaries &temporaries) const {
  return buildSums(
      b, temporaries, numTokens, numSequences, [&](Index row, Index index) {
        return select(b, isAtMost(b, load(Operand::Offsets, index + 1), row), 1,
                      0);
      });
}
