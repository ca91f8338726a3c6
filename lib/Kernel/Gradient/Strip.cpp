//===- Strip.cpp - A few channels, as rows on the stack -------------------===//

#include "Strip.h"
#include "../Shuffles.h"
#include "ccv/Kernel/Storage.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;

/// Where tokens are adjacent, a block of this many by as many channels is
/// transposed at once, as words of 32 bits in the halves of a register.
static constexpr int64_t blockSize = 8;
static constexpr int64_t wordsPerHalf = InLaneTransposer::laneBits / 32;

static bool hasAdjacentRows(Value tile) {
  return cast<MemRefType>(tile.getType()).getStridesAndOffset().first[0] == 1;
}

static int64_t getElementBytes(Value tile) {
  return cast<MemRefType>(tile.getType()).getElementTypeBitWidth() / 8;
}

static Value castBits(LocBuilder &b, Value vector, Type element) {
  int64_t bits =
      getLength(vector) * getElementTypeOrSelf(vector).getIntOrFloatBitWidth();
  return vector::BitCastOp::create(
      b, VectorType::get(bits / element.getIntOrFloatBitWidth(), element),
      vector);
}

/// Exchanges the upper right quarter of a block with the lower left.
static SmallVector<Value> swapQuarters(LocBuilder &b, ArrayRef<Value> vectors) {
  SmallVector<Value> swapped;
  for (int64_t first : {int64_t{0}, wordsPerHalf})
    for (int64_t i : llvm::seq(wordsPerHalf))
      swapped.push_back(concatenate(
          b, {cut(b, vectors[i], first, wordsPerHalf),
              cut(b, vectors[wordsPerHalf + i], first, wordsPerHalf)}));
  return swapped;
}

/// Transposes each quarter of a block of words.
static SmallVector<Value> transposeQuarters(LocBuilder &b,
                                            ArrayRef<Value> vectors) {
  SmallVector<Value> transposed;
  for (; !vectors.empty(); vectors = vectors.drop_front(wordsPerHalf))
    transposed.append(InLaneTransposer(b, 32).toRows(
        llvm::to_vector(vectors.take_front(wordsPerHalf))));
  return transposed;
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

SmallVector<Value> Strip::convert(ArrayRef<Value> rows, Type element) const {
  SmallVector<int64_t> shape(2, blockSize);
  Value from =
      allocateScratch(b, scratchBlock, shape, getElementTypeOrSelf(rows[0]));
  Value to = allocateScratch(b, scratchBlock, shape, element);
  writeRows(b, rows, from);
  (element.isF32() ? buildWidenTile : buildRoundTile)(b, arithmetic, from, to);
  return getRows(b, readTile(b, to));
}

/// Two bf16 move as one word, since each widens from it in one instruction.
bool Strip::goesInPairs(Value block) const {
  return arithmetic.dataType.isBF16() && getElementBytes(block) == 2;
}

void Strip::loadBlock(Value block, Value to) const {
  if (goesInPairs(block)) {
    loadPairs(block, to);
    return;
  }
  SmallVector<Value> vectors = swapQuarters(
      b, llvm::map_to_vector(llvm::seq(blockSize), [&](int64_t column) {
        return readTile(b, getColumn(b, block, column));
      }));
  writeRows(b, transposeQuarters(b, convert(vectors, b.getF32Type())), to);
}

void Strip::loadPairs(Value block, Value to) const {
  auto load = [&](int64_t column) {
    return castBits(b, readTile(b, getColumn(b, block, column)),
                    b.getI32Type());
  };
  SmallVector<Value> words = transposeQuarters(
      b, llvm::map_to_vector(llvm::seq(wordsPerHalf), [&](int64_t column) {
        return concatenate(b, {load(column), load(wordsPerHalf + column)});
      }));
  writeRows(b, convert(splitPairs(b, words), b.getF32Type()), to);
}

void Strip::storeBlock(Value from, Value block) const {
  if (goesInPairs(block)) {
    storePairs(from, block);
    return;
  }
  SmallVector<Value> columns = swapQuarters(
      b, convert(transposeQuarters(b, getRows(b, readTile(b, from))),
                 getElementTypeOrSelf(block)));
  for (int64_t column : llvm::seq(blockSize))
    writeRows(b, columns[column], getColumn(b, block, column));
}

void Strip::storePairs(Value from, Value block) const {
  Type element = getElementTypeOrSelf(block);
  SmallVector<Value> words = transposeQuarters(
      b, joinPairs(b, convert(getRows(b, readTile(b, from)), element)));
  for (int64_t column : llvm::seq(blockSize)) {
    Value half = cut(b, words[column % wordsPerHalf],
                     column / wordsPerHalf * wordsPerHalf, wordsPerHalf);
    writeRows(b, castBits(b, half, element), getColumn(b, block, column));
  }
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

void Strip::moveBlocks(Locate locate, const Rows &rows, bool isLoad) const {
  buildFor(b, 0, lanes, blockSize, [&](Index column) {
    buildFor(b, rows.begin, rows.end, blockSize, [&](Index row) {
      // The last block overlaps the one before it.
      Span some(min(row, rows.end - blockSize), blockSize);
      Value block =
          rebase(b, locate(some, {channels.begin + column, blockSize}));
      Value staged = getSlice(b, rows.array, {some, {column, blockSize}});
      if (isLoad)
        loadBlock(block, staged);
      else
        storeBlock(staged, block);
    });
  });
}

void Strip::move(Locate locate, const Rows &rows, bool isLoad) const {
  Value first = locate({rows.begin, 1}, {channels.begin, 1});
  bool inBlocks = hasAdjacentRows(first) && lanes % blockSize == 0;
  int64_t height = inBlocks ? blockSize : 1;
  auto moveAllLanes = [&] {
    if (inBlocks)
      moveBlocks(locate, rows, isLoad);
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
  auto metadata = memref::ExtractStridedMetadataOp::create(b, first);
  Index rowStride(b, metadata.getConstifiedMixedStrides().front());
  Index stride(b, metadata.getConstifiedMixedStrides().back());
  Index start = Index(b, metadata.getConstifiedMixedOffset()) +
                rowsAhead * rowStride + channelsAhead * stride;
  constexpr int64_t unbounded = int64_t{1} << 56;
  Value memory = memref::ReinterpretCastOp::create(
      b, metadata.getBaseBuffer(), b.getIndexAttr(0),
      ArrayRef<OpFoldResult>(b.getIndexAttr(unbounded)),
      ArrayRef<OpFoldResult>(b.getIndexAttr(1)));
  auto fetch = [&](Index offset) {
    memref::PrefetchOp::create(b, memory, offset.getValue(b), /*isWrite=*/false,
                               /*localityHint=*/2, /*isDataCache=*/true);
  };

  // A line that an earlier strip shares is in a cache, so each is found by its
  // end.
  int64_t perLine = cacheLineBytes / getElementBytes(first);
  int64_t count = *rows.size.getConstant();
  if (hasAdjacentRows(first)) {
    // Lines are numbered across the channels.
    Index line = rows.begin * lanes / perLine;
    start =
        start + (perLine - 1) + line / lanes * perLine + line % lanes * stride;
    for (int64_t i = 0; i * perLine < count * lanes; ++i)
      fetch(start + stride * i);
  } else if (stride.getConstant() == 1) {
    for (int64_t row : llvm::seq(count))
      for (int64_t lane = lanes - 1; lane >= 0; lane -= perLine)
        fetch(start + (rows.begin + row) * rowStride + lane);
  }
}
