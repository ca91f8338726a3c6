//===- Tile.cpp - Which tokens of a tile have work ------------------------===//

#include "Tile.h"

#include "ccv/Contract/DeviceGrid.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace ccv;
using namespace mlir;

namespace {

/// What a row is to a sequence.
enum Place : uint8_t { Outside, Head, Body, Padding, Broken };

} // namespace

/// The batch must have a sequence.
static Index findPlace(LocBuilder &b, const Batch &batch, Index row,
                       int64_t headLength, Index sequencesPerToken) {
  auto getPlaceIn = [&](Index index) {
    // Whatever the offsets are, a token in a body then has its history.
    Index start = max(batch.load(Operand::Offsets, index).narrow(), 0);
    Index end = batch.load(Operand::Offsets, index + 1).narrow();
    Index place = select(b, isLess(b, row - start, headLength), Head, Body);
    Sequence sequence = batch.loadSequence(index.narrow());
    place = select(b, sequence.isPadding, Padding, place);
    if (sequence.isBroken)
      place = select(b, sequence.isBroken, Broken, place);
    Value isInside =
        arith::AndIOp::create(b, isAtMost(b, start, row), isLess(b, row, end));
    return select(b, isInside, place, Outside);
  };
  auto search = [&] { return getPlaceIn(batch.findSequence(row).widen()); };
  if (batch.getOp().getArray(Operand::Padding))
    return search();
  // This is right if all sequences have one length, as when there is only one.
  Index guess = min((row.widen() * sequencesPerToken / fixedPointOne).narrow(),
                    batch.getNumSequences().narrow() - 1);
  Index place = getPlaceIn(guess);
  return selectLazily(b, isEqual(b, place, Outside), search, place);
}

Value ccv::buildBallot(LocBuilder &b, Value vote) {
  return NVVM::VoteSyncOp::create(b, b.getI32Type(),
                                  arith::ConstantIntOp::create(b, -1, 32), vote,
                                  NVVM::VoteSyncKind::ballot);
}

TileWork ccv::findTileWork(LocBuilder &b, const Batch &batch, Tile tile,
                           Index lane, int64_t headLength,
                           Index sequencesPerToken) {
  Index row = tile.begin + min(lane, tile.length - 1);
  Value hasOwnRow = isLess(b, lane, tile.length);
  auto find = [&] {
    return findPlace(b, batch, row, headLength, sequencesPerToken);
  };
  auto ballot = [&](Value vote) {
    return buildBallot(b, allOf(b, {vote, hasOwnRow}));
  };
  if (batch.getOp().getKind() != OpKind::Pooled) {
    Value none = arith::ConstantIntOp::create(b, 0, 32);
    return {ballot(isEqual(b, find(), Body)), none, none};
  }

  Index place =
      selectLazily(b, isLess(b, 0, batch.getNumSequences()), find, Outside);
  return {ballot(isEqual(b, place, Body)),
          ballot(anyOf(
              b, {isEqual(b, place, Padding), isEqual(b, place, Outside)})),
          ballot(isEqual(b, place, Broken))};
}

Value TileWork::hasAny(LocBuilder &b) const {
  Value filled = b.createOrFold<arith::OrIOp>(zeroed, broken);
  return isNonZero(b, b.createOrFold<arith::OrIOp>(computed, filled));
}

Value ccv::hasRow(LocBuilder &b, Value mask, Index row) {
  Value shift =
      b.createOrFold<arith::IndexCastOp>(b.getI32Type(), row.getValue(b));
  Value bit = b.createOrFold<arith::ShLIOp>(
      arith::ConstantIntOp::create(b, 1, 32), shift);
  return isNonZero(b, b.createOrFold<arith::AndIOp>(mask, bit));
}
