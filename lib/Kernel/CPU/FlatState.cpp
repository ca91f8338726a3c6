//===- FlatState.cpp - A state that needs no transposing ------------------===//

#include "FlatState.h"
#include "../Shuffles.h"
#include "Streaming.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace ccv;
using namespace mlir;

bool ccv::isFlat(Value tile) {
  auto type = cast<MemRefType>(tile.getType());
  return !type.isDynamicDim(0) &&
         llvm::equal(type.getStridesAndOffset().first,
                     std::array<int64_t, 2>{1, type.getDimSize(0)});
}

Value ccv::viewFlat(LocBuilder &b, Value tile) {
  auto metadata = memref::ExtractStridedMetadataOp::create(b, tile);
  Index size = getSize(b, tile, 0) * getSize(b, tile, 1);
  return memref::ReinterpretCastOp::create(
      b, metadata.getBaseBuffer(), metadata.getConstifiedMixedOffset(),
      ArrayRef<OpFoldResult>(size.getFoldResult(b)),
      ArrayRef<OpFoldResult>(b.getIndexAttr(1)));
}

static Value selectFlat(LocBuilder &b, Value condition, Value ifTrue,
                        Value ifFalse) {
  auto given = cast<MemRefType>(ifTrue.getType());
  auto type = MemRefType::get(
      given.getShape(), given.getElementType(),
      b.getAttr<StridedLayoutAttr>(ShapedType::kDynamic,
                                   given.getStridesAndOffset().first));
  ifTrue = b.createOrFold<memref::CastOp>(type, ifTrue);
  ifFalse = b.createOrFold<memref::CastOp>(type, ifFalse);
  return b.createOrFold<arith::SelectOp>(condition, ifTrue, ifFalse);
}

Value ccv::slideFlat(LocBuilder &b, TileEmitter &tiles, Value tile,
                     Index distance, Value isLast) {
  auto type = cast<MemRefType>(tile.getType());
  auto viewAt = [&](Value memory, Index skipped) -> Value {
    auto metadata = memref::ExtractStridedMetadataOp::create(b, memory);
    Index offset = Index(b, metadata.getConstifiedMixedOffset()) + skipped;
    return memref::ReinterpretCastOp::create(
        b, metadata.getBaseBuffer(), offset.getFoldResult(b),
        getAsIndexOpFoldResult(b.getContext(), type.getShape()),
        getAsIndexOpFoldResult(b.getContext(), {1, type.getDimSize(0)}));
  };
  int64_t size = type.getNumElements();
  Value copy = tiles.allocate(size + type.getDimSize(0), type.getElementType());
  buildIf(b, isLast, [&] {
    buildCopy(b, viewFlat(b, tile), getSlice(b, copy, {{0, size}}));
  });
  Value ofCopy = viewAt(copy, distance);
  return selectFlat(b, isLast, ofCopy, viewAt(tile, distance));
}

void ccv::shiftFlat(LocBuilder &b, Value from, Value token, int64_t count,
                    Value kept, Value to) {
  auto type = cast<MemRefType>(from.getType());
  int64_t width = type.getDimSize(0), lanes = type.getDimSize(1);
  from = viewFlat(b, from);
  to = viewFlat(b, to);
  auto getPiece = [&](Value flat, int64_t first) {
    return getSlice(b, flat, {{first, lanes}});
  };
  // In a whole shift the last piece overlaps the one before it, so those wait
  // until all are read.
  SmallVector<std::pair<Value, int64_t>> waiting;
  for (int64_t piece : llvm::seq(width > 1 ? width : 0)) {
    int64_t first = piece * lanes;
    int64_t source = std::min(first + 1, (width - 1) * lanes);
    Value moved = readTile(b, getPiece(from, source));
    if (count == width) {
      waiting.emplace_back(moved, source - 1);
      continue;
    }
    auto getSource = [&](int64_t lane) {
      return (first + lane) % width < count - 1 ? lane + first + 1 - source
                                                : lanes + lane;
    };
    moved = vector::ShuffleOp::create(
        b, moved, readTile(b, getPiece(viewFlat(b, kept), first)),
        llvm::map_to_vector(llvm::seq(lanes), getSource));
    writeRows(b, moved, getPiece(to, first));
  }
  for (auto [moved, first] : waiting)
    writeRows(b, moved, getPiece(to, first));
  for (int64_t lane : llvm::seq(lanes))
    memref::StoreOp::create(b, loadElement(b, token, {0, lane}), to,
                            Index((lane * width) + count - 1).getValue(b));
}

void ccv::mergeFlat(LocBuilder &b, Value from, Value token, Value to,
                    bool streams) {
  auto type = cast<MemRefType>(from.getType());
  int64_t width = type.getDimSize(0), lanes = type.getDimSize(1);
  // A tile is two registers wide, and LLVM does better with one at a time.
  int64_t count = lanes % 16 == 0 ? lanes / 2 : lanes, size = width * lanes;
  from = viewFlat(b, from);
  SmallVector<Value> pieces;
  for (int64_t first = 0; first < size; first += count) {
    // The element after the last piece may not exist.
    int64_t skipped = first + count < size ? 1 : 0;
    Value moved = readTile(b, getSlice(b, from, {{first + skipped, count}}));
    Span channels(first / (width * count) * count, count);
    Value tokens =
        pick(b, readTile(b, getSlice(b, token, {Index(0), channels})), count,
             [&](int64_t lane) { return (first + lane) / width % count; });
    auto getSource = [&](int64_t lane) {
      bool isToken = (first + lane) % width == width - 1;
      return isToken ? count + lane : lane + 1 - skipped;
    };
    pieces.push_back(vector::ShuffleOp::create(
        b, moved, tokens, llvm::map_to_vector(llvm::seq(count), getSource)));
  }
  to = viewFlat(b, to);
  for (int64_t first = 0; first < size; first += count) {
    Value place = getSlice(b, to, {{first, count}});
    writeRows(b, pieces[first / count], streams ? markStreamed(place) : place);
  }
}
