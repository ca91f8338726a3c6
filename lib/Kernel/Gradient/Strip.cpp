//===- Strip.cpp - A few channels, as rows on the stack -------------------===//

#include "Strip.h"
#include "../Shuffles.h"
#include "ccv/Kernel/Storage.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;

/// Where tokens are adjacent, a block of this many words of each of this many
/// channels is transposed at once. A word holds one token, or two of 16 bits.
static constexpr int64_t blockWords = InLaneTransposer::laneBits / 32;
static constexpr int64_t blockChannels = 2 * blockWords;

static bool hasAdjacentRows(Value tile) {
  return cast<MemRefType>(tile.getType()).getStridesAndOffset().first[0] == 1;
}

static int64_t getElementBytes(Value tile) {
  return cast<MemRefType>(tile.getType()).getElementTypeBitWidth() / 8;
}

static Value castBits(LocBuilder &b, Value vector, Type element) {
  int64_t bits =
      getLength(vector) * getElementTypeOrSelf(vector).getIntOrFloatBitWidth();
  return b.createOrFold<vector::BitCastOp>(
      VectorType::get(bits / element.getIntOrFloatBitWidth(), element), vector);
}

/// Returns the same view with an offset of its own. LLVM then sees that its
/// columns are the same distances apart as those of the next.
static Value rebase(LocBuilder &b, Value tile) {
  auto metadata = memref::ExtractStridedMetadataOp::create(b, tile);
  return memref::ReinterpretCastOp::create(
      b, metadata.getBaseBuffer(), metadata.getConstifiedMixedOffset(),
      metadata.getConstifiedMixedSizes(), metadata.getConstifiedMixedStrides());
}

static Value getColumn(LocBuilder &b, Value block, int64_t column) {
  return getSlice(b, block, {{0, getSize(b, block, 0)}, Index(column)});
}

void Strip::loadBlock(Value block, Value to) const {
  Type element = getElementTypeOrSelf(block);
  Type word = element.isF32() ? element : b.getI32Type();
  auto load = [&](int64_t column) {
    return castBits(b, readTile(b, getColumn(b, block, column)), word);
  };
  SmallVector<Value> rows = InLaneTransposer(b, 32).toRows(
      llvm::map_to_vector(llvm::seq(blockWords), [&](int64_t column) {
        return concatenate(b, {load(column), load(blockWords + column)});
      }));
  if (!element.isF32() && arithmetic.dataType.isBF16()) {
    rows = splitPairs(b, rows);
  } else if (!element.isF32()) {
    for (Value words : std::exchange(rows, {})) {
      Value both = pick(
          b, castBits(b, words, element), 2 * blockChannels, [](int64_t i) {
            return (2 * (i % blockChannels)) + (i / blockChannels);
          });
      for (int64_t first : {int64_t{0}, blockChannels})
        rows.push_back(cut(b, both, first, blockChannels));
    }
  }
  Value stored = allocateLike(block);
  writeRows(b, rows, stored);
  buildWidenTile(b, arithmetic, stored, to);
}

void Strip::storeBlock(Value from, Value block) const {
  Value stored = buildRoundTile(b, arithmetic, from, allocateLike(block));
  SmallVector<Value> rows = getRows(b, readTile(b, stored));
  if (arithmetic.dataType.isBF16()) {
    rows = joinPairs(b, rows);
  } else if (arithmetic.dataType.isF16()) {
    SmallVector<Value> halves = std::exchange(rows, {});
    for (size_t row = 0; row < halves.size(); row += 2)
      rows.push_back(castBits(
          b, vector::InterleaveOp::create(b, halves[row], halves[row + 1]),
          b.getI32Type()));
  }
  SmallVector<Value> columns = InLaneTransposer(b, 32).toColumns(rows);
  for (int64_t column : llvm::seq(blockChannels)) {
    Value words = cut(b, columns[column % blockWords],
                      column / blockWords * blockWords, blockWords);
    writeRows(b, castBits(b, words, getElementTypeOrSelf(block)),
              getColumn(b, block, column));
  }
}

Value Strip::allocateLike(Value tile) const {
  auto type = cast<MemRefType>(tile.getType());
  return allocateScratch(b, scratchBlock, type.getShape(),
                         type.getElementType());
}

void Strip::moveRow(Locate locate, Value array, Index row, Span columns,
                    bool isLoad) const {
  Value tile = locate({row, 1}, {channels.begin + columns.begin, columns.size});
  Value staged = getSlice(b, array, {{row, 1}, columns});
  if (isLoad)
    buildWidenTile(b, arithmetic, tile, staged);
  else
    buildRoundTile(b, arithmetic, staged, tile);
}

void Strip::moveElements(Locate locate, const Rows &rows, bool isLoad) const {
  buildFor(b, rows.begin, rows.end, 1, [&](Index row) {
    buildFor(b, 0, channels.size, 1, [&](Index column) {
      moveRow(locate, rows.array, row, {column, 1}, isLoad);
    });
  });
}

void Strip::moveBlocks(Locate locate, const Rows &rows, int64_t height,
                       bool isLoad) const {
  buildFor(b, 0, lanes, blockChannels, [&](Index column) {
    buildFor(b, rows.begin, rows.end, height, [&](Index row) {
      // The last block overlaps the one before it.
      Span some(min(row, rows.end - height), height);
      Value block =
          rebase(b, locate(some, {channels.begin + column, blockChannels}));
      Value staged = getSlice(b, rows.array, {some, {column, blockChannels}});
      if (isLoad)
        loadBlock(block, staged);
      else
        storeBlock(staged, block);
    });
  });
}

void Strip::move(Locate locate, const Rows &rows, bool isLoad) const {
  Value first = locate({rows.begin, 1}, {channels.begin, 1});
  bool inBlocks = hasAdjacentRows(first) && lanes % blockChannels == 0;
  int64_t height = inBlocks ? 4 * blockWords / getElementBytes(first) : 1;
  auto moveAllLanes = [&] {
    if (inBlocks)
      moveBlocks(locate, rows, height, isLoad);
    else
      buildFor(b, rows.begin, rows.end, 1, [&](Index row) {
        moveRow(locate, rows.array, row, {0, lanes}, isLoad);
      });
  };
  buildIf(b,
          allOf(b, {isEqual(b, channels.size, lanes),
                    isAtMost(b, rows.begin + height, rows.end)}),
          moveAllLanes, [&] { moveElements(locate, rows, isLoad); });
}

void Strip::prefetch(Locate locate, Index rowsAhead, Index channelsAhead,
                     Span rows) const {
  Value first = locate({0, 1}, {channels.begin, 1});
  if (!hasAdjacentRows(first))
    return;
  auto metadata = memref::ExtractStridedMetadataOp::create(b, first);
  Index stride(b, metadata.getConstifiedMixedStrides().back());
  constexpr int64_t unbounded = int64_t{1} << 56;
  Value memory = memref::ReinterpretCastOp::create(
      b, metadata.getBaseBuffer(), b.getIndexAttr(0),
      ArrayRef<OpFoldResult>(b.getIndexAttr(unbounded)),
      ArrayRef<OpFoldResult>(b.getIndexAttr(1)));

  // Lines are numbered across the channels. One that also has earlier tokens is
  // in a cache, so each is found by its end.
  int64_t perLine = cacheLineBytes / getElementBytes(first);
  Index line = rows.begin * lanes / perLine;
  Index start = Index(b, metadata.getConstifiedMixedOffset()) + rowsAhead +
                channelsAhead * stride + (perLine - 1);
  start = start + line / lanes * perLine + line % lanes * stride;
  int64_t count = llvm::divideCeil(*rows.size.getConstant() * lanes, perLine);
  for (int64_t i : llvm::seq(count))
    memref::PrefetchOp::create(b, memory, (start + stride * i).getValue(b),
                               /*isWrite=*/false, /*localityHint=*/2,
                               /*isDataCache=*/true);
}
