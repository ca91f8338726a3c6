//===- LowerTileTransfers.cpp - Tile loads and stores ---------------------===//
//
// Upstream lowers a transfer well only if its last dimension has unit stride.
// The weights and the states have unit stride along time instead, and moving
// them an element at a time would take most of a decode step.
//
//===----------------------------------------------------------------------===//

#include "../Shuffles.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Emit/Tiles.h"
#include "ccv/Kernel/Passes.h"
#include "ccv/Kernel/Storage.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace ccv {
#define GEN_PASS_DEF_LOWERTILETRANSFERSPASS
#include "ccv/Kernel/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Maps `indices` from a chain of views to the memref that it starts at.
static Value resolveViews(LocBuilder &b, Value view,
                          SmallVector<Index> &indices) {
  while (auto subview = view.getDefiningOp<memref::SubViewOp>()) {
    llvm::SmallBitVector dropped = subview.getDroppedDims();
    SmallVector<Index> resolved;
    const Index *next = indices.begin();
    for (auto [dim, offset, step] : llvm::enumerate(
             subview.getMixedOffsets(), subview.getMixedStrides())) {
      Index index = dropped[dim] ? 0 : *next++;
      resolved.push_back(Index(b, offset) + index * Index(b, step));
    }
    indices = resolved;
    view = subview.getSource();
  }
  return view;
}

/// Whether `view` is the storage of an operand of bf16.
static bool holdsBF16(Value view) {
  while (isa_and_present<memref::SubViewOp, memref::TransposeOp>(
      view.getDefiningOp()))
    view = view.getDefiningOp()->getOperand(0);
  auto cast = view.getDefiningOp<UnrealizedConversionCastOp>();
  return cast && getElementTypeOrSelf(cast.getOperand(0)).isBF16();
}

/// Scratch has room for whole tiles.
static bool needsMask(VectorTransferOpInterface transfer) {
  Value array = transfer.getBase();
  while (auto view = array.getDefiningOp<ViewLikeOpInterface>())
    array = view.getViewSource();
  if (array.getDefiningOp<memref::AllocaOp>())
    return false;
  Operation *around = transfer;
  while (around && !around->hasAttr(CCVDialect::maskedAttrName))
    around = around->getParentOp();
  return around != nullptr;
}

namespace {

/// Moves a tile of rows by lanes between memory and one vector a row.
class TileTransfer {
public:
  static bool isSupported(VectorTransferOpInterface op) {
    auto type = dyn_cast<MemRefType>(op.getShapedType());
    VectorType vector = op.getVectorType();
    return type && type.isStrided() && !op.getMask() &&
           !op.hasOutOfBoundsDim() && !vector.isScalable() &&
           llvm::is_contained({1, 2}, vector.getRank()) &&
           isa<AffineDimExpr>(op.getPermutationMap().getResults().back());
  }

  TileTransfer(LocBuilder &b, VectorTransferOpInterface op,
               const LowerTileTransfersPassOptions &options)
      : b(b), op(op), inLane(options.inLane), isMasked(needsMask(op)),
        lanes(op.getVectorType().getShape().back()) {
    if (Operation *tile = op.getBase().getDefiningOp()) {
      if (auto bytes =
              tile->getAttrOfType<IntegerAttr>(CCVDialect::alignmentAttrName))
        alignment = llvm::Align(bytes.getInt());
      isStreamed = tile->hasAttr(CCVDialect::streamedAttrName);
    }
    auto [strides, offset] =
        cast<MemRefType>(op.getShapedType()).getStridesAndOffset();
    ArrayRef<AffineExpr> dims = op.getPermutationMap().getResults();
    laneDim = cast<AffineDimExpr>(dims.back()).getPosition();
    laneStride = strides[laneDim];
    // A tile that is broadcast along its rows has just one in memory.
    if (dims.size() == 2 && isa<AffineDimExpr>(dims.front())) {
      rowDim = cast<AffineDimExpr>(dims.front()).getPosition();
      rowStride = strides[rowDim];
      rows = op.getVectorType().getDimSize(0);
    }
    // A bf16 widens from either half of a word in one instruction.
    if (options.inPairs && !isMasked && holdsBF16(op.getBase()) &&
        movesByColumn() && laneStride == rows && rows % 2 == 0) {
      packing = 2;
      laneStride = rows /= 2;
    }
  }

  SmallVector<Value> load() {
    SmallVector<Value> vectors = loadRows();
    return packing == 1 ? vectors : splitPairs(b, vectors);
  }

  void store(ArrayRef<Value> vectors) {
    if (packing == 1)
      storeRows(vectors);
    else
      storeRows(joinPairs(b, vectors));
  }

private:
  SmallVector<Value> loadRows() {
    if (transposesInLane())
      return loadInLane();
    if (movesByColumn())
      return loadColumns();
    return llvm::map_to_vector(llvm::seq(rows),
                               [&](int64_t row) { return loadRow(row); });
  }

  void storeRows(ArrayRef<Value> vectors) {
    if (transposesInLane())
      storeInLane(vectors);
    else if (movesByColumn())
      storeColumns(vectors);
    else
      for (int64_t row : llvm::seq(rows))
        storeRow(vectors[row], row);
  }

  bool hasContiguousRows() const {
    bool isAlignedColumn = alignment && rows > 1 && rowStride == 1;
    return laneStride == 1 || (lanes == 1 && !isAlignedColumn);
  }
  bool movesByColumn() const {
    return !hasContiguousRows() && laneStride != 0 && rows > 1 &&
           rowStride == 1;
  }
  /// Columns that follow each other in memory move as one run.
  int64_t getColumnsPerRun() const { return laneStride == rows ? lanes : 1; }

  int64_t getElementBits() {
    return packing * op.getVectorType().getElementTypeBitWidth();
  }

  /// The elements in half a register.
  int64_t getPieceLength() {
    return InLaneTransposer::laneBits / getElementBits();
  }

  bool transposesInLane() {
    return inLane && movesByColumn() &&
           (laneStride == rows || rows % getPieceLength() == 0) &&
           lanes % (2 * getPieceLength()) == 0;
  }

  /// Returns the row and the lane at which a piece starts, if the pieces are
  /// counted from the column `first` on.
  std::pair<int64_t, int64_t> locatePiece(int64_t first, int64_t index) {
    int64_t position = index * getPieceLength();
    return {position % rows, first + (position / rows)};
  }

  SmallVector<Value> loadInLane() {
    int64_t piece = getPieceLength();
    SmallVector<SmallVector<Value>> parts(rows);
    for (int64_t lane = 0; lane < lanes; lane += 2 * piece) {
      auto loadPiece = [&](int64_t index) {
        auto [row, column] = locatePiece(lane, index);
        return loadRun(row, column, piece);
      };
      auto columns = llvm::map_to_vector(llvm::seq(rows), [&](int64_t i) {
        return concatenate(b, {loadPiece(i), loadPiece(rows + i)});
      });
      for (auto [row, part] : llvm::zip_equal(
               parts, InLaneTransposer(b, getElementBits()).toRows(columns)))
        row.push_back(part);
    }
    return llvm::map_to_vector(
        parts, [&](ArrayRef<Value> row) { return concatenate(b, row); });
  }

  void storeInLane(ArrayRef<Value> vectors) {
    int64_t piece = getPieceLength();
    for (int64_t lane = 0; lane < lanes; lane += 2 * piece) {
      SmallVector<Value> columns =
          InLaneTransposer(b, getElementBits())
              .toColumns(llvm::map_to_vector(vectors, [&](Value row) {
                return cut(b, row, lane, 2 * piece);
              }));
      auto getPiece = [&](int64_t index) {
        return cut(b, columns[index % rows], index / rows * piece, piece);
      };
      // Stores are scarcer than shuffles, so pieces that touch go together.
      int64_t step = laneStride == rows ? 2 : 1;
      for (int64_t index = 0; index < 2 * rows; index += step) {
        auto [row, column] = locatePiece(lane, index);
        storeRun(concatenate(b, llvm::map_to_vector(
                                    llvm::seq(index, index + step), getPiece)),
                 row, column);
      }
    }
  }

  Value loadRow(int64_t row) {
    if (hasContiguousRows())
      return loadRun(row, 0, lanes);
    if (laneStride == 0)
      return vector::BroadcastOp::create(b, getVectorType(lanes),
                                         loadRun(row, 0, 1));
    SmallVector<Value> elements;
    for (int64_t lane : llvm::seq(lanes))
      elements.push_back(
          vector::ExtractOp::create(b, loadRun(row, lane, 1), 0));
    return vector::FromElementsOp::create(b, getVectorType(lanes), elements);
  }

  void storeRow(Value vector, int64_t row) {
    if (hasContiguousRows()) {
      storeRun(vector, row, 0);
      return;
    }
    for (int64_t lane : llvm::seq(lanes))
      storeRun(pick(b, vector, 1, [&](int64_t) { return lane; }), row, lane);
  }

  SmallVector<Value> loadColumns() {
    SmallVector<Value> runs;
    for (int64_t lane = 0; lane < lanes; lane += getColumnsPerRun())
      runs.push_back(loadRun(0, lane, rows * getColumnsPerRun()));
    Value byColumn = concatenate(b, runs);
    return llvm::map_to_vector(llvm::seq(rows), [&](int64_t row) {
      return pick(b, byColumn, lanes,
                  [&](int64_t lane) { return (lane * rows) + row; });
    });
  }

  void storeColumns(ArrayRef<Value> vectors) {
    Value byRow = concatenate(b, vectors);
    for (int64_t lane = 0; lane < lanes; lane += getColumnsPerRun()) {
      Value run = pick(b, byRow, rows * getColumnsPerRun(), [&](int64_t i) {
        return (i % rows * lanes) + lane + (i / rows);
      });
      storeRun(run, 0, lane);
    }
  }

  /// LLVM splits a wider access by itself, but not always into whole words, and
  /// its mask a bit at a time.
  int64_t getAccessLength(int64_t runLength) {
    if (isMasked && runLength % lanes == 0)
      return lanes;
    if (!alignment)
      return runLength;
    return 8 * alignment->value() / op.getVectorType().getElementTypeBitWidth();
  }

  Value loadRun(int64_t row, int64_t lane, int64_t length) {
    Value run = loadElements(packing * row, lane, packing * length);
    if (packing == 1)
      return run;
    return vector::BitCastOp::create(b, VectorType::get(length, b.getI32Type()),
                                     run);
  }

  void storeRun(Value vector, int64_t row, int64_t lane) {
    if (packing > 1)
      vector = vector::BitCastOp::create(
          b, getVectorType(packing * getLength(vector)), vector);
    storeElements(vector, packing * row, lane);
  }

  Value loadElements(int64_t row, int64_t lane, int64_t length) {
    auto [memory, start] = locateRun(row, lane);
    int64_t step = getAccessLength(length);
    VectorType type = getVectorType(step);
    SmallVector<Value> pieces;
    for (int64_t first = 0; first < length; first += step) {
      Value at = (start + first).getValue(b);
      if (isMasked)
        pieces.push_back(vector::MaskedLoadOp::create(
            b, type, memory, at, getMask(row + first, lane, step),
            arith::ConstantOp::create(b, b.getZeroAttr(type))));
      else
        pieces.push_back(vector::LoadOp::create(
            b, type, memory, at, /*nontemporal=*/false, alignment));
    }
    return concatenate(b, pieces);
  }

  void storeElements(Value vector, int64_t row, int64_t lane) {
    auto [memory, start] = locateRun(row, lane);
    int64_t length = getLength(vector), step = getAccessLength(length);
    llvm::MaybeAlign known = alignment;
    if (isStreamed)
      known = llvm::commonAlignment(llvm::Align(cacheLineBytes),
                                    step * getElementBits() / 8);
    for (int64_t first = 0; first < length; first += step) {
      Value at = (start + first).getValue(b);
      Value piece = cut(b, vector, first, step);
      if (isMasked)
        vector::MaskedStoreOp::create(b, memory, at,
                                      getMask(row + first, lane, step), piece);
      else
        vector::StoreOp::create(b, piece, memory, at, isStreamed, known);
    }
  }

  /// Returns the memref that the tile is a view of, and in `indices` the place
  /// there of one element.
  Value locate(int64_t row, int64_t lane, SmallVector<Index> &indices) {
    for (Value index : op.getIndices())
      indices.emplace_back(b, index);
    indices[rowDim] = indices[rowDim] + row;
    indices[laneDim] = indices[laneDim] + lane;
    return resolveViews(b, op.getBase(), indices);
  }

  /// Returns which elements of an access are of channels that exist. In a run
  /// of columns, `row` may count on through later ones.
  Value getMask(int64_t row, int64_t lane, int64_t length) {
    SmallVector<Index> indices;
    Value array = locate(0, lane, indices);
    int64_t channelDim = cast<MemRefType>(array.getType()).getRank() - 1;
    Index count = getSize(b, array, channelDim) - indices.back();
    if (movesByColumn())
      count = count * rows - row;
    return vector::CreateMaskOp::create(
        b, VectorType::get(length, b.getI1Type()), count.getValue(b));
  }

  /// Returns all the memory under the tile as one row, and the place there of
  /// one element. So after CSE, tiles share that view, and the loads of their
  /// rows.
  std::pair<Value, Index> locateRun(int64_t row, int64_t lane) {
    // LLVM does not see by itself that columns are a constant apart.
    int64_t distance = 0;
    if (movesByColumn() && ShapedType::isStatic(laneStride))
      distance = std::exchange(row, 0) +
                 (std::exchange(lane, 0) * packing * laneStride);

    SmallVector<Index> indices;
    auto metadata =
        memref::ExtractStridedMetadataOp::create(b, locate(row, lane, indices));
    Index offset(b, metadata.getConstifiedMixedOffset());
    for (auto [index, stride] :
         llvm::zip_equal(indices, metadata.getConstifiedMixedStrides()))
      offset = offset + index * Index(b, stride);
    // A view for each access would be half of the IR that LLVM is given.
    constexpr int64_t unbounded = int64_t{1} << 56;
    return {memref::ReinterpretCastOp::create(
                b, metadata.getBaseBuffer(), b.getIndexAttr(0),
                ArrayRef<OpFoldResult>(b.getIndexAttr(unbounded)),
                ArrayRef<OpFoldResult>(b.getIndexAttr(1))),
            offset + distance};
  }

  VectorType getVectorType(int64_t length) {
    return VectorType::get(length, op.getVectorType().getElementType());
  }

  LocBuilder &b;
  VectorTransferOpInterface op;
  bool inLane, isMasked, isStreamed = false;
  /// The rows that move as one, of wider elements. `rows` and `laneStride`
  /// count those.
  int64_t packing = 1;
  int64_t rows = 1, lanes;
  unsigned rowDim = 0, laneDim;
  int64_t rowStride = 0, laneStride;
  llvm::MaybeAlign alignment;
};

} // namespace

static void lowerRead(vector::TransferReadOp read,
                      const LowerTileTransfersPassOptions &options) {

  LocBuilder b(read.getLoc(), read);
  SmallVector<Value> rows = TileTransfer(b, read, options).load();
  read.replaceAllUsesWith(joinRows(b, rows, read.getVectorType()));
}

static void lowerWrite(vector::TransferWriteOp write,
                       const LowerTileTransfersPassOptions &options) {
  LocBuilder b(write.getLoc(), write);
  TileTransfer(b, write, options).store(getRows(b, write.getVector()));
}

namespace {

struct LowerTileTransfersPass
    : ccv::impl::LowerTileTransfersPassBase<LowerTileTransfersPass> {
  using Base::Base;

  void runOnOperation() override {
    if (!getOperation()->hasAttr(CCVDialect::kernelAttrName))
      return;
    // A kernel that takes words apart by itself has no use for pairs of rows.
    WalkResult casts = getOperation().walk(
        [](vector::BitCastOp) { return WalkResult::interrupt(); });
    LowerTileTransfersPassOptions options{inLane,
                                          inPairs && !casts.wasInterrupted()};
    getOperation().walk([&](VectorTransferOpInterface transfer) {
      if (!TileTransfer::isSupported(transfer))
        return;
      if (auto read = dyn_cast<vector::TransferReadOp>(*transfer))
        lowerRead(read, options);
      else
        lowerWrite(cast<vector::TransferWriteOp>(*transfer), options);
      transfer.erase();
    });
  }
};

} // namespace
