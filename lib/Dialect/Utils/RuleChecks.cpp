//===- RuleChecks.cpp - The R rules, as IR --------------------------------===//

#include "ccv/Dialect/Utils/RuleChecks.h"

#include "ccv/Contract/GradientScratch.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Dialect/Utils/Tiles.h"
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
    require(Rule::R6, isAtMost(b, count, batch.getCapacity()));
  }
}

void ccv::buildConflictChecks(LocBuilder &b, const Batch &batch, Index index,
                              RequireFn require) {
  auto getSlot = [&](const Sequence &sequence, Value isUsed, Index slot) {
    slot = select(b, isUsed, slot, -1);
    return select(b, sequence.isPadding, -1, slot);
  };
  Sequence writer = batch.loadSequence(index);
  Index written = getSlot(writer, writer.writesState, writer.writeSlot);
  buildIf(b, isAtMost(b, 0, written), [&] {
    buildFor(b, 0, batch.getNumSequences(), 1, [&](Index otherIndex) {
      buildIf(b, negate(b, isEqual(b, otherIndex, index)), [&] {
        Sequence other = batch.loadSequence(otherIndex);
        for (Index slot : {getSlot(other, other.readsState, other.readSlot),
                           getSlot(other, other.writesState, other.writeSlot)})
          require(Rule::R5, negate(b, isEqual(b, slot, written)));
      });
    });
  });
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

  if (Value deltas = op.getArray(Operand::KernelDelta)) {
    Attributes attributes = op.getContractAttributes();
    require(Operand::KernelDelta,
            isEqual(b, getSize(b, deltas, 2) * attributes.groupSize,
                    batch.getNumChannels()),
            "C / g in dimension 2");
    require(Operand::KernelDelta,
            isAtMost(b, attributes.deltaOffset + 2, getSize(b, deltas, 1)),
            "J of at least delta_offset + 2");
  }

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
      {Dim::Width, batch.getStateWidth()}};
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
  buildFor(b, 0, batch.getNumSequences(), 1, [&](Index index) {
    buildSequenceChecks(b, batch, index, require);
    if (hasPool(op.getKind()))
      buildConflictChecks(b, batch, index, require);
  });
}
