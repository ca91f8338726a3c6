//===- Positions.cpp - Share a batch among workers ------------------------===//

#include "ccv/Codegen/Positions.h"

using namespace ccv;
using namespace mlir;

Index Positions::countTiles(LocBuilder &b, VarlenCausalConvOp op) const {
  Index numTokens = getSize(b, op.getInput(), 0);
  Index numSequences = getSize(b, op.getOffsets(), 0) - 1;
  return ceilDiv(numTokens + numSequences * perSequence, perTile);
}

void Positions::forEachShare(
    LocBuilder &b, const KernelOperands &operands, Index tile,
    function_ref<void(const SequenceShare &)> emit) const {
  auto findFirstFrom = [&](Index lowest, Index position) {
    return buildPartitionPoint(
        b, lowest, operands.getNumSequences(), [&](Index index) {
          Index offset = operands.loadOffset(index);
          return isLess(b, offset + index * perSequence, position);
        });
  };
  Index begin = tile * perTile;
  Index end = begin + perTile;
  // Sequence 0 is at position 0, so the searches need not look at it.
  Index second = findFirstFrom(1, begin + 1);
  Index last = findFirstFrom(second, end);

  auto narrow = [&](Index count) { return isNarrow ? count.narrow() : count; };
  buildFor(b, narrow(second) - 1, narrow(last), 1, [&](Index index) {
    Sequence sequence = operands.loadSequence(index);
    Index position = sequence.start + index.widen() * perSequence;
    auto toToken = [&](Index bound) {
      return narrow(
          min(max(bound - position - perSequence, 0), sequence.length));
    };
    emit(
        {sequence, isAtMost(b, begin, position), toToken(begin), toToken(end)});
  });
}
