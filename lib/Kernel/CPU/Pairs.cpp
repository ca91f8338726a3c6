//===- Pairs.cpp - bf16 channels, two to a word ---------------------------===//

#include "Pairs.h"
#include "../Shuffles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;

/// Returns a constant of the type of a vector of integers.
static Value splatLike(LocBuilder &b, Value vector, int64_t value) {
  return createScalarOrSplatConstant(b, b.getLoc(), vector.getType(), value);
}

static Value castBits(LocBuilder &b, Value vector, Type element) {
  int64_t bits =
      getLength(vector) * getElementTypeOrSelf(vector).getIntOrFloatBitWidth();
  return vector::BitCastOp::create(
      b, VectorType::get(bits / element.getIntOrFloatBitWidth(), element),
      vector);
}

/// Emits `to = from`, with each group of a row passed through `convert`.
static void mapGroups(LocBuilder &b, Value from, Value to, int64_t group,
                      function_ref<Value(Value)> convert) {
  Value tile = readTile(b, from);
  writeRows(b,
            llvm::map_to_vector(getRows(b, tile),
                                [&](Value row) {
                                  SmallVector<Value> groups;
                                  for (int64_t first = 0;
                                       first < getLength(row); first += group)
                                    groups.push_back(
                                        convert(cut(b, row, first, group)));
                                  return concatenate(b, groups);
                                }),
            to);
}

void ccv::widenToPairs(LocBuilder &b, Value from, Value to, int64_t group) {
  mapGroups(b, from, to, group, [&](Value elements) {
    if (getElementTypeOrSelf(elements).isF32())
      return pick(b, elements, group,
                  [&](int64_t i) { return (2 * i % group) + (2 * i / group); });
    Value words = castBits(b, elements, b.getI32Type());
    Value even = arith::ShLIOp::create(b, words, splatLike(b, words, 16));
    Value odd = arith::AndIOp::create(b, words, splatLike(b, words, -0x10000));
    return concatenate(b, {castBits(b, even, b.getF32Type()),
                           castBits(b, odd, b.getF32Type())});
  });
}

/// Rounding would turn some NaNs into infinities or zeros.
static Value shortenNaNs(LocBuilder &b, Value floats) {
  Value isNaN =
      arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, floats, floats);
  Value nan = createScalarOrSplatConstant(
      b, b.getLoc(), floats.getType(), APFloat::getQNaN(APFloat::IEEEsingle()));
  return arith::SelectOp::create(b, isNaN, nan, floats);
}

void ccv::narrowFromPairs(LocBuilder &b, Value from, Value to, int64_t group,
                          bool hasShortNaNs) {
  mapGroups(b, from, to, group, [&](Value floats) -> Value {
    if (!hasShortNaNs)
      floats = shortenNaNs(b, floats);
    Value words = castBits(b, floats, b.getI32Type());
    Value even = cut(b, words, 0, group / 2);
    Value odd = cut(b, words, group / 2, group / 2);
    Value sixteen = splatLike(b, even, 16);
    auto join = [&](Value low, Value high) -> Value {
      return vector::ShuffleOp::create(
          b, castBits(b, low, b.getI16Type()),
          castBits(b, high, b.getI16Type()),
          llvm::map_to_vector(llvm::seq(group),
                              [&](int64_t i) { return (i % 2 * group) + i; }));
    };
    // In 16 bits, one register rounds both halves of the group. A tie counts as
    // more than half if the kept bits are odd.
    Value kept = join(arith::ShRUIOp::create(b, even, sixteen), odd);
    Value dropped = arith::OrIOp::create(
        b, join(even, arith::ShLIOp::create(b, odd, sixteen)),
        arith::AndIOp::create(b, kept, splatLike(b, kept, 1)));
    Value isUp = arith::CmpIOp::create(b, arith::CmpIPredicate::ugt, dropped,
                                       splatLike(b, kept, INT16_MIN));
    return arith::SubIOp::create(
        b, kept, arith::ExtSIOp::create(b, kept.getType(), isUp));
  });
}
