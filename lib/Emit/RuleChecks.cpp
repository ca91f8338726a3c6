//===- RuleChecks.cpp - The R rules, as IR --------------------------------===//

#include "ccv/Emit/RuleChecks.h"

#include "ccv/Contract/GradientScratch.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Emit/Tiles.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace ccv;
using namespace mlir;

void ccv::buildBatchChecks(LocBuilder &b, const Batch &batch,
                           RequireFn require) {
  if (!batch.getOp().convolves())
    return;
  require(Rule::R1, isEqual(b, batch.load(Operand::Offsets, 0), 0));
  Index end = batch.load(Operand::Offsets, batch.getNumSequences());
  auto *endsWell =
      batch.getOp().getKind() == OpKind::Pooled ? isAtMost : isEqual;
  require(Rule::R3, endsWell(b, end, batch.getNumTokens()));
}

static Value isWithin(LocBuilder &b, Index value, Index least, Index end) {
  return allOf(b, {isAtMost(b, least, value), isLess(b, value, end)});
}

static Value areParentsValid(LocBuilder &b, const Batch &batch, Index index) {
  Sequence sequence = batch.loadSequence(index);
  // R2 may not have been checked for the later sequences yet.
  Index start = max(sequence.start, 0);
  Index length = min(sequence.length, batch.getNumTokens() - start);
  return buildAll(
      b, 0, select(b, sequence.isPadding, 0, length), 1, [&](Index token) {
        return isWithin(b, batch.load(Operand::Parents, start + token), -1,
                        token);
      });
}

void ccv::buildSequenceChecks(LocBuilder &b, const Batch &batch, Index index,
                              RequireFn require) {
  StatefulOp op = batch.getOp();
  if (op.convolves()) {
    Index start = batch.load(Operand::Offsets, index);
    Index end = batch.load(Operand::Offsets, index + 1);
    require(Rule::R2, isAtMost(b, start, end));
    if (op.hasCursor()) {
      Value isValid =
          batch.isCursorValid(batch.load(Operand::Cursor, index), end - start);
      Value hasSlot = isAtMost(b, 0, batch.loadSlot(Operand::Slots, index));
      require(Rule::R7, negate(b, allOf(b, {hasSlot, isLess(b, start, end),
                                            negate(b, isValid)})));
    }
  }
  for (Operand slots : {Operand::Slots, Operand::WriteSlots})
    if (op.getArray(slots) ||
        (slots == Operand::Slots && op.getKind() == OpKind::Pooled)) {
      Index slot = batch.loadSlot(slots, index);
      require(Rule::R4, isLess(b, slot, batch.getNumSlots()));
    }
  if (!op.convolves()) {
    Index count = batch.load(Operand::Accepted, index);
    require(Rule::R6, isAtMost(b, 0, count));
    Index capacity = batch.getCapacity();
    require(Rule::R6, isAtMost(b, count, capacity));
    if (op.getArray(Operand::Path))
      require(Rule::R6, buildAll(b, 0, min(count, capacity), 1, [&](Index at) {
                return isWithin(b, batch.load(Operand::Path, index, at), 0,
                                capacity);
              }));
  }
  if (op.hasTrees())
    require(Rule::R8, areParentsValid(b, batch, index));
  if (op.hasSnapshots()) {
    // One that breaks these would pass for padding if it were read with clamps.
    Sequence sequence = Batch(b, op, Batch::Trust::Checked).loadSequence(index);
    for (Rule rule : {Rule::R4, Rule::R9})
      require(rule, batch.areSnapshotsValid(sequence, rule));
  }
}

namespace {

/// The slots that a sequence touches. Each is -1 where there is none.
struct Touched {
  Touched(LocBuilder &b, const Batch &batch, Index index)
      : sequence(batch.loadSequence(index)) {
    auto keepIf = [&](Value isUsed, Index slot) {
      return select(b, allOf(b, {isUsed, negate(b, sequence.isPadding)}), slot,
                    -1);
    };
    read = keepIf(sequence.readsState, sequence.readSlot);
    written = keepIf(sequence.writesState, sequence.writeSlot);
  }

  Value avoids(LocBuilder &b, Index slot) const {
    return negate(
        b, anyOf(b, {isEqual(b, read, slot), isEqual(b, written, slot)}));
  }

  Sequence sequence;
  Index read = -1, written = -1;
};

} // namespace

/// Returns an i1: whether every `step`-th sequence from `first` on keeps away
/// from the slots of one sequence's snapshots.
static Value areSnapshotsAlone(LocBuilder &b, const Batch &batch, Index index,
                               Index first, Index step) {
  auto forAll = [&](const Sequence &sequence,
                    function_ref<Value(Index, Index slot)> holds) {
    Index count = select(b, sequence.isPadding, 0, batch.getNumSnapshots());
    return buildAll(b, 0, count, 1, [&](Index number) {
      return holds(number, batch.loadSnapshot(sequence, number).writeSlot);
    });
  };
  return forAll(batch.loadSequence(index), [&](Index number, Index slot) {
    Index end = select(b, isLess(b, slot, 0), 0, batch.getNumSequences());
    return buildAll(b, first, end, step, [&](Index otherIndex) {
      Touched other(b, batch, otherIndex);
      Value differs =
          forAll(other.sequence, [&](Index otherNumber, Index otherSlot) {
            Value isItself = allOf(b, {isEqual(b, otherIndex, index),
                                       isEqual(b, otherNumber, number)});
            return anyOf(b, {isItself, negate(b, isEqual(b, otherSlot, slot))});
          });
      return allOf(b, {other.avoids(b, slot), differs});
    });
  });
}

void ccv::buildPairwiseChecks(LocBuilder &b, const Batch &batch, Index index,
                              Index first, Index step, RequireFn require) {
  if (batch.getOp().hasSnapshots())
    require(Rule::R5, areSnapshotsAlone(b, batch, index, first, step));
  if (!batch.getOp().getArray(Operand::Slots))
    return;
  Index written = Touched(b, batch, index).written;
  Index end = batch.getNumSequences();
  // Such a batch may have a sequence for each token, of which few write.
  if (batch.getOp().getArray(Operand::Padding))
    end = select(b, isLess(b, written, 0), 0, end);
  Value isAlone = buildAll(b, first, end, step, [&](Index otherIndex) {
    return anyOf(b, {isEqual(b, otherIndex, index),
                     Touched(b, batch, otherIndex).avoids(b, written)});
  });
  require(Rule::R5, anyOf(b, {isLess(b, written, 0), isAlone}));
}

/// R5, once R4 holds. A table gets the writer of each slot. Only the entries of
/// the slots in use are ever touched, so a large pool costs no time.
static void buildConflictChecks(LocBuilder &b, const Batch &batch,
                                RequireFn require) {
  StatefulOp op = batch.getOp();
  if (!op.getArray(Operand::Slots) && !op.hasSnapshots())
    return;
  Temporaries scratch(b, op.isOnTensors());
  Value writers = scratch.allocate(
      min(batch.getNumSlots(), int64_t{INT32_MAX} + 1), b.getI32Type());
  auto forEachSequence = [&](function_ref<void(Index, const Touched &)> emit) {
    buildFor(b, 0, batch.getNumSequences(), 1, writers,
             [&](Index index) { emit(index, Touched(b, batch, index)); });
  };
  auto setWriter = [&](Index slot, Index writer) {
    buildIf(b, isAtMost(b, 0, slot), writers, [&] {
      Value number = b.createOrFold<arith::IndexCastOp>(b.getI32Type(),
                                                        writer.getValue(b));
      writers = storeElement(b, number, writers, slot);
    });
  };
  auto forEachSnapshot = [&](function_ref<void(const Sequence &)> emit) {
    forEachSequence([&](Index, const Touched &slots) {
      buildIf(b, negate(b, slots.sequence.isPadding), writers,
              [&] { batch.forEachSnapshot(slots.sequence, emit, writers); });
    });
  };
  // Here any use of a slot counts as a write.
  if (op.hasSnapshots()) {
    forEachSnapshot(
        [&](const Sequence &snapshot) { setWriter(snapshot.writeSlot, -1); });
    forEachSequence([&](Index index, const Touched &slots) {
      setWriter(slots.read, index);
      setWriter(slots.written, index);
    });
    forEachSnapshot([&](const Sequence &snapshot) {
      Index user(b, loadElement(b, writers, snapshot.writeSlot));
      require(Rule::R5, isLess(b, user, 0));
      setWriter(snapshot.writeSlot, snapshot.index);
    });
  }
  forEachSequence(
      [&](Index, const Touched &slots) { setWriter(slots.read, -1); });
  forEachSequence([&](Index index, const Touched &slots) {
    setWriter(slots.written, index);
  });
  forEachSequence([&](Index index, const Touched &slots) {
    for (Index slot : {slots.read, slots.written})
      buildIf(b, isAtMost(b, 0, slot), [&] {
        Index writer(b, loadElement(b, writers, slot));
        require(Rule::R5,
                anyOf(b, {isLess(b, writer, 0), isEqual(b, writer, index)}));
      });
  });
  scratch.release();
}

static constexpr const char *found = "otherwise at run time";

static bool isKnownTrue(Value holds) {
  return getConstantIntValue(holds).value_or(0) != 0;
}

void ccv::buildSizeAssertions(LocBuilder &b, StatefulOp op, AssertFn check) {
  Batch batch(b, op, Batch::Trust::Checked);
  auto require = [&](Operand operand, Value holds, const Twine &expected) {
    if (!isKnownTrue(holds))
      check(holds,
            violation(getInfo(operand).constraint, getName(operand),
                      expected.str(), found),
            op.getArray(operand));
  };
  require(getTokens(op.getKind()), isLess(b, 0, batch.getNumChannels()),
          "at least 1 channel");
  if (!hasPool(op.getKind()))
    require(Operand::Offsets, isLess(b, 0, batch.getNumSequences()),
            "at least 2 elements");
  if (op.getKind() == OpKind::Pooled) {
    require(Operand::Offsets, isAtMost(b, 0, batch.getNumSequences()),
            "at least 1 element");
    require(Operand::StatePool,
            isAtMost(b, op.getHistorySize(), batch.getStateWidth()),
            "W of at least P");
  }
  if (op.convolves() && !op.getArray(Operand::Offsets)) {
    Index end = batch.load(Operand::Offsets, batch.getNumSequences());
    if (Value holds = isEqual(b, end, batch.getNumTokens());
        !isKnownTrue(holds))
      check(holds, violation("C3", "input", "a multiple of B tokens", found),
            op.getArray(Operand::Input));
  }

  Attributes attributes = op.getContractAttributes();
  if (Value deltas = op.getDeltas()) {
    int64_t dim = op.isDynamicMode() ? 2 : 1;
    require(op.isDynamicMode() ? Operand::KernelDelta : Operand::TapDelta,
            isEqual(b, getSize(b, deltas, dim) * attributes.groupSize,
                    batch.getNumChannels()),
            "C / g in dimension " + Twine(dim));
  }
  if (Value deltas = op.getArray(Operand::KernelDelta))
    require(Operand::KernelDelta,
            isAtMost(b, attributes.deltaOffset + 2, getSize(b, deltas, 1)),
            "J of at least delta_offset + 2");
  if (Value scratch = op.getArray(Operand::Scratch))
    require(Operand::Scratch,
            isAtMost(b,
                     countScratch(batch.getNumTokens(), batch.getNumSequences(),
                                  batch.getNumChannels(), op.getNumTaps()),
                     getSize(b, scratch, 0)),
            "at least ccvCountScratch elements");

  const std::pair<Dim, Index> sizes[] = {
      {Dim::Tokens, batch.getNumTokens()},
      {Dim::Sequences, batch.getNumSequences()},
      {Dim::Channels, batch.getNumChannels()},
      {Dim::One, 1},
      {Dim::Taps, op.getNumTaps()},
      {Dim::Capacity, batch.getCapacity()},
      {Dim::History, op.getHistorySize()},
      {Dim::Width, batch.getStateWidth()},
      {Dim::Length, batch.getCommonLength()},
      {Dim::Snapshots, batch.getNumSnapshots()}};
  for (OpOperand &use : op->getOpOperands())
    for (auto [position, dim] : llvm::enumerate(op.getDims(use)))
      for (const auto &[counted, size] : sizes) {
        if (counted != dim)
          continue;
        Value holds = isEqual(b, getSize(b, use.get(), position), size);
        if (!isKnownTrue(holds))
          check(holds,
                violation(getInfo(op.identify(use)).constraint,
                          describeUse(op, use),
                          std::string(getSymbol(dim)) + " in dimension " +
                              std::to_string(position),
                          found),
                use.get());
      }
}

void ccv::buildRuleAssertions(LocBuilder &b, StatefulOp op, AssertFn check) {
  auto require = [&](Rule rule, Value holds) {
    if (!isKnownTrue(holds))
      check(holds, violation(rule, found), /*culprit=*/nullptr);
  };
  Batch batch(b, op, Batch::Trust::Checked);
  buildBatchChecks(b, batch, require);
  buildFor(b, 0, batch.getNumSequences(), 1,
           [&](Index index) { buildSequenceChecks(b, batch, index, require); });
  buildConflictChecks(b, batch, require);
}
