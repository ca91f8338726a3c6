//===- LowerTileTransfers.cpp - Tile loads and stores ---------------------===//
//
// Upstream lowers a transfer well only if its last dimension has unit stride.
// The weights and the states have unit stride along time instead, and moving
// them an element at a time would take most of a decode step.
//
//===----------------------------------------------------------------------===//

#include "ccv/Codegen/Passes.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Dialect/Utils/Index.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace ccv {
#define GEN_PASS_DEF_LOWERTILETRANSFERSPASS
#include "ccv/Codegen/Passes.h.inc"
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

static int64_t getLength(Value vector) {
  return cast<VectorType>(vector.getType()).getNumElements();
}

/// Concatenates one-dimensional vectors, pair by pair.
static Value concatenate(LocBuilder &b, ArrayRef<Value> vectors) {
  if (vectors.size() == 1)
    return vectors.front();
  size_t half = llvm::PowerOf2Ceil(vectors.size()) / 2;
  Value low = concatenate(b, vectors.take_front(half));
  Value high = concatenate(b, vectors.drop_front(half));
  // LLVM shuffles only vectors of one length. For others, the conversion would
  // move each element by itself.
  auto mask = llvm::to_vector(llvm::seq(getLength(low) + getLength(high)));
  if (getLength(high) < getLength(low)) {
    auto padding = llvm::to_vector(llvm::seq(getLength(high)));
    padding.resize(getLength(low), vector::ShuffleOp::kPoisonIndex);
    high = vector::ShuffleOp::create(b, high, high, padding);
  }
  return vector::ShuffleOp::create(b, low, high, mask);
}

/// Returns the `count` elements of `vector` that `getIndex` picks.
static Value pick(LocBuilder &b, Value vector, int64_t count,
                  function_ref<int64_t(int64_t)> getIndex) {
  return vector::ShuffleOp::create(
      b, vector, vector, llvm::map_to_vector(llvm::seq(count), getIndex));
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

  TileTransfer(LocBuilder &b, VectorTransferOpInterface op)
      : b(b), op(op), lanes(op.getVectorType().getShape().back()) {
    if (Operation *tile = op.getBase().getDefiningOp())
      if (auto bytes =
              tile->getAttrOfType<IntegerAttr>(CCVDialect::alignmentAttrName))
        alignment = llvm::Align(bytes.getInt());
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
  }

  SmallVector<Value> load() {
    if (movesByColumn())
      return loadColumns();
    return llvm::map_to_vector(llvm::seq(rows),
                               [&](int64_t row) { return loadRow(row); });
  }

  void store(ArrayRef<Value> vectors) {
    if (movesByColumn()) {
      storeColumns(vectors);
      return;
    }
    for (int64_t row : llvm::seq(rows))
      storeRow(vectors[row], row);
  }

private:
  bool hasContiguousRows() const { return laneStride == 1 || lanes == 1; }
  bool movesByColumn() const {
    return !hasContiguousRows() && rows > 1 && rowStride == 1;
  }
  /// Columns that follow each other in memory move as one run.
  int64_t getColumnsPerRun() const { return laneStride == rows ? lanes : 1; }

  Value loadRow(int64_t row) {
    if (hasContiguousRows())
      return loadRun(row, 0, lanes);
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

  /// LLVM splits a wider access by itself, but not always into whole words.
  int64_t getAccessLength(int64_t runLength) {
    if (!alignment)
      return runLength;
    return 8 * alignment->value() / op.getVectorType().getElementTypeBitWidth();
  }

  Value loadRun(int64_t row, int64_t lane, int64_t length) {
    Value run = viewRun(row, lane, length);
    int64_t step = getAccessLength(length);
    SmallVector<Value> pieces;
    for (int64_t first = 0; first < length; first += step)
      pieces.push_back(vector::LoadOp::create(
          b, getVectorType(step), run, Index(first).getValue(b),
          /*nontemporal=*/false, alignment));
    return concatenate(b, pieces);
  }

  void storeRun(Value vector, int64_t row, int64_t lane) {
    int64_t length = getLength(vector);
    Value run = viewRun(row, lane, length);
    int64_t step = getAccessLength(length);
    for (int64_t first = 0; first < length; first += step) {
      Value piece = step == length ? vector
                                   : pick(b, vector, step,
                                          [&](int64_t i) { return first + i; });
      vector::StoreOp::create(b, piece, run, Index(first).getValue(b),
                              /*nontemporal=*/false, alignment);
    }
  }

  /// Views `length` contiguous elements from one element of the tile on. The
  /// address is computed from the underlying memref, so that tiles which share
  /// a row also share its load after CSE.
  Value viewRun(int64_t row, int64_t lane, int64_t length) {
    SmallVector<Index> indices;
    for (Value index : op.getIndices())
      indices.emplace_back(b, index);
    indices[rowDim] = indices[rowDim] + row;
    indices[laneDim] = indices[laneDim] + lane;
    auto metadata = memref::ExtractStridedMetadataOp::create(
        b, resolveViews(b, op.getBase(), indices));

    Index offset(b, metadata.getConstifiedMixedOffset());
    for (auto [index, stride] :
         llvm::zip_equal(indices, metadata.getConstifiedMixedStrides()))
      offset = offset + index * Index(b, stride);
    return memref::ReinterpretCastOp::create(
        b, metadata.getBaseBuffer(), offset.getFoldResult(b),
        ArrayRef<OpFoldResult>(b.getIndexAttr(length)),
        ArrayRef<OpFoldResult>(b.getIndexAttr(1)));
  }

  VectorType getVectorType(int64_t length) {
    return VectorType::get(length, op.getVectorType().getElementType());
  }

  LocBuilder &b;
  VectorTransferOpInterface op;
  int64_t rows = 1, lanes;
  unsigned rowDim = 0, laneDim;
  int64_t rowStride = 0, laneStride;
  llvm::MaybeAlign alignment;
};

} // namespace

static void lowerRead(vector::TransferReadOp read) {

  LocBuilder b(read.getLoc(), read);
  SmallVector<Value> rows = TileTransfer(b, read).load();
  VectorType type = read.getVectorType();
  Value tile = b.createOrFold<vector::BroadcastOp>(type, rows.front());
  for (size_t row = 1; row < rows.size(); ++row)
    tile = vector::InsertOp::create(b, rows[row], tile, row);
  read.replaceAllUsesWith(tile);
}

static void lowerWrite(vector::TransferWriteOp write) {
  LocBuilder b(write.getLoc(), write);
  Value tile = write.getVector();
  SmallVector<Value> rows;
  if (write.getVectorType().getRank() == 1)
    rows.push_back(tile);
  else
    for (int64_t row : llvm::seq(write.getVectorType().getDimSize(0)))
      rows.push_back(vector::ExtractOp::create(b, tile, row));
  TileTransfer(b, write).store(rows);
}

namespace {

struct LowerTileTransfersPass
    : ccv::impl::LowerTileTransfersPassBase<LowerTileTransfersPass> {
  void runOnOperation() override {
    if (!getOperation()->hasAttr(CCVDialect::kernelAttrName))
      return;
    getOperation().walk([](VectorTransferOpInterface transfer) {
      if (!TileTransfer::isSupported(transfer))
        return;
      if (auto read = dyn_cast<vector::TransferReadOp>(*transfer))
        lowerRead(read);
      else
        lowerWrite(cast<vector::TransferWriteOp>(*transfer));
      transfer.erase();
    });
  }
};

} // namespace
