//===- TilingInterfaceImpl.cpp - Tiling along channels --------------------===//
//
// An op has two loops, over its tokens and over its channels. Channels are
// independent. Tiles of tokens would each need the samples before them, and
// would all write the same states, so a tile always has every token.
//
//===----------------------------------------------------------------------===//

#include "AttachModels.h"
#include "ccv/Dialect/Transforms/ExternalModels.h"
#include "ccv/Emit/Tiles.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Interfaces/TilingInterface.h"

using namespace ccv;
using namespace mlir;

using Extents = SmallVector<OpFoldResult>;

namespace {

/// A box within an operand, or within the loops.
struct Tile {
  Extents offsets, sizes;
};

} // namespace

static constexpr size_t tokenLoop = 0, channelLoop = 1;

static OpOperand &getDestination(Operation *op, unsigned result) {
  return *cast<DestinationStyleOpInterface>(op).getDpsInitOperand(result);
}

static std::optional<size_t> findChannelDim(StatefulOp op, OpOperand &use) {
  std::array dims = op.getDims(use);
  auto *found = llvm::find_if(
      dims, [](Dim dim) { return dim == Dim::Channels || dim == Dim::Groups; });
  if (found == dims.end())
    return std::nullopt;
  return found - dims.begin();
}

/// The channels that one index of that dimension stands for.
static int64_t getChannelsPerIndex(StatefulOp op, OpOperand &use) {
  return llvm::is_contained(op.getDims(use), Dim::Groups)
             ? op.getContractAttributes().groupSize
             : 1;
}

static Tile getWhole(OpBuilder &builder, Value array) {
  LocBuilder b(array.getLoc(), builder);
  Tile tile;
  for (int64_t dim : llvm::seq(cast<ShapedType>(array.getType()).getRank())) {
    tile.offsets.push_back(b.getIndexAttr(0));
    tile.sizes.push_back(getSize(b, array, dim).getFoldResult(b));
  }
  return tile;
}

static Tile getAllLoops(OpBuilder &b, StatefulOp op) {
  Tile tokens = getWhole(b, op.getArray(getTokens(op.getKind())));
  return {{b.getIndexAttr(0), b.getIndexAttr(0)},
          {tokens.sizes.front(), tokens.sizes.back()}};
}

static bool isSameSize(OpFoldResult lhs, OpFoldResult rhs) {
  auto getDefinition = [](OpFoldResult size) {
    auto value = dyn_cast<Value>(size);
    return value ? value.getDefiningOp() : nullptr;
  };
  auto matchOperands = [](Value left, Value right) {
    return success(isEqualConstantIntOrValue(left, right));
  };
  Operation *left = getDefinition(lhs);
  Operation *right = getDefinition(rhs);
  return isEqualConstantIntOrValue(lhs, rhs) ||
         (isa_and_present<tensor::DimOp, memref::DimOp>(left) && right &&
          OperationEquivalence::isEquivalentTo(
              left, right, matchOperands, nullptr,
              OperationEquivalence::IgnoreLocations));
}

/// Knows constants, loops' counters, and what upstream's tiling makes of them.
static bool isKnownMultiple(OpFoldResult number, int64_t divisor) {
  if (std::optional<int64_t> known = getConstantIntValue(number))
    return *known % divisor == 0;
  auto isMultiple = [&](OpFoldResult part) {
    return isKnownMultiple(part, divisor);
  };
  auto value = cast<Value>(number);
  if (auto apply = value.getDefiningOp<affine::AffineApplyOp>())
    return apply.getAffineMap().getResult(0).isMultipleOf(divisor);
  auto loop =
      dyn_cast<LoopLikeOpInterface>(value.getParentBlock()->getParentOp());
  if (!loop || !loop.getLoopInductionVars() || !loop.getLoopLowerBounds() ||
      !loop.getLoopSteps())
    return false;
  for (auto [counter, begin, step] :
       llvm::zip_equal(*loop.getLoopInductionVars(), *loop.getLoopLowerBounds(),
                       *loop.getLoopSteps()))
    if (counter == value)
      return isMultiple(begin) && isMultiple(step);
  return false;
}

/// Whether a tile of the loops is whole groups of the deltas.
static bool keepsGroups(OpBuilder &b, StatefulOp op, const Tile &loops) {
  int64_t group = op.getContractAttributes().groupSize;
  OpFoldResult offset = loops.offsets[channelLoop],
               size = loops.sizes[channelLoop];
  if (group == 1)
    return true;
  // A loop's tile ends where its next one starts, or at C.
  bool isLoopTile = !getConstantIntValue(offset) && isa<Value>(size) &&
                    cast<Value>(size).getDefiningOp<affine::AffineMinOp>();
  return isKnownMultiple(offset, group) &&
         (isLoopTile || isKnownMultiple(size, group) ||
          isSameSize(size, getAllLoops(b, op).sizes[channelLoop]));
}

/// Returns the part of an operand that a tile of the loops covers.
static Tile getOperandTile(OpBuilder &b, StatefulOp op, OpOperand &use,
                           const Tile &loops) {
  Tile tile = getWhole(b, use.get());
  if (std::optional<size_t> dim = findChannelDim(op, use)) {
    LocBuilder folder(op.getLoc(), b);
    auto scale = [&](OpFoldResult channels) {
      return (Index(folder, channels) / getChannelsPerIndex(op, use))
          .getFoldResult(folder);
    };
    tile.offsets[*dim] = scale(loops.offsets[channelLoop]);
    tile.sizes[*dim] = scale(loops.sizes[channelLoop]);
  }
  return tile;
}

/// The reverse. Fails unless `tile` is whole but for its channels.
static FailureOr<Tile> getLoopTile(OpBuilder &b, StatefulOp op, OpOperand &use,
                                   const Tile &tile) {
  std::optional<size_t> channels = findChannelDim(op, use);
  if (!channels || getChannelsPerIndex(op, use) != 1)
    return failure();
  for (auto [dim, size] : llvm::enumerate(getWhole(b, use.get()).sizes))
    if (dim != channels && !isSameSize(size, tile.sizes[dim]))
      return failure();
  Tile loops = getAllLoops(b, op);
  loops.offsets[channelLoop] = tile.offsets[*channels];
  loops.sizes[channelLoop] = tile.sizes[*channels];
  if (!keepsGroups(b, op, loops))
    return failure();
  return loops;
}

static Operation *createSlice(OpBuilder &b, Value array, const Tile &tile) {
  Extents steps(tile.sizes.size(), b.getIndexAttr(1));
  if (isa<TensorType>(array.getType()))
    return tensor::ExtractSliceOp::create(b, array.getLoc(), array,
                                          tile.offsets, tile.sizes, steps);
  return memref::SubViewOp::create(b, array.getLoc(), array, tile.offsets,
                                   tile.sizes, steps);
}

/// Upstream tiles a scratch copy of the op, whose destinations are the new
/// loop's arguments. An update in place must then read from there too, or
/// bufferization would copy all the states.
static bool updatesStateInPlace(StatefulOp op) {
  Value initial = op.getArray(Operand::InitialState);
  Value final = op.getArray(Operand::FinalState);
  if (!initial || initial == final)
    return static_cast<bool>(initial);
  auto carried = dyn_cast<BlockArgument>(final);
  auto loop = dyn_cast<LoopLikeOpInterface>(op->getParentOp());
  OpOperand *init = loop && carried ? loop.getTiedLoopInit(carried) : nullptr;
  return op->use_empty() && init && init->get() == initial;
}

static TilingResult tileChannels(OpBuilder &b, StatefulOp op,
                                 const Tile &loops) {
  TilingResult result;
  bool isInPlace = updatesStateInPlace(op);
  PerOperand<Value> arrays;
  Fusion fusion{{op.getProducer().body}, {op.getConsumer().body}};
  for (OpOperand &use : op->getOpOperands()) {
    Operand operand = op.identify(use);
    if (isInPlace && operand == Operand::InitialState)
      continue;
    Value tile = use.get();
    if (findChannelDim(op, use)) {
      result.generatedSlices.push_back(
          createSlice(b, tile, getOperandTile(b, op, use, loops)));
      tile = result.generatedSlices.back()->getResult(0);
    }
    if (operand == Operand::InputGate)
      fusion.producer.inputs.push_back(tile);
    else if (operand == Operand::OutputGate)
      fusion.consumer.inputs.push_back(tile);
    else
      arrays[operand] = tile;
  }
  if (isInPlace)
    arrays[Operand::InitialState] = arrays[Operand::FinalState];
  StatefulOp tiled = createLike(b, op, arrays, fusion);
  result.tiledOps.push_back(tiled);
  llvm::append_range(result.tiledValues, tiled->getResults());
  return result;
}

static LogicalResult unpack(const FailureOr<Tile> &tile,
                            SmallVectorImpl<OpFoldResult> &offsets,
                            SmallVectorImpl<OpFoldResult> &sizes) {
  if (failed(tile))
    return failure();
  offsets.assign(tile->offsets);
  sizes.assign(tile->sizes);
  return success();
}

/// Fails unless the operands' tiles all have the same channels.
static FailureOr<Tile> getCommonLoopTile(OpBuilder &b, Operation *op,
                                         ArrayRef<unsigned> operands,
                                         ArrayRef<Extents> offsets,
                                         ArrayRef<Extents> sizes) {
  FailureOr<Tile> common;
  for (auto [i, operand] : llvm::enumerate(operands)) {
    FailureOr<Tile> loops =
        getLoopTile(b, cast<StatefulOp>(op), op->getOpOperand(operand),
                    {offsets[i], sizes[i]});
    if (failed(loops) ||
        (i > 0 && (loops->offsets != common->offsets ||
                   loops->sizes.back() != common->sizes.back())))
      return failure();
    common = loops;
  }
  return common;
}

namespace {

template <typename OpT>
struct Model : TilingInterface::ExternalModel<Model<OpT>, OpT> {
  /// As a reduction, the tokens are left alone by drivers that pick the loops.
  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *) const {
    return {utils::IteratorType::reduction, utils::IteratorType::parallel};
  }

  SmallVector<Range> getIterationDomain(Operation *op, OpBuilder &b) const {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(op);
    return llvm::map_to_vector(
        getAllLoops(b, cast<StatefulOp>(op)).sizes, [&](OpFoldResult size) {
          return Range{b.getIndexAttr(0), size, b.getIndexAttr(1)};
        });
  }

  FailureOr<TilingResult>
  getTiledImplementation(Operation *op, OpBuilder &b,
                         ArrayRef<OpFoldResult> offsets,
                         ArrayRef<OpFoldResult> sizes) const {
    auto stateful = cast<StatefulOp>(op);
    if (!isSameSize(sizes[tokenLoop],
                    getAllLoops(b, stateful).sizes[tokenLoop]))
      return op->emitOpError("cannot be tiled along its tokens, which share "
                             "their states; only along its channels");
    Tile loops{Extents(offsets), Extents(sizes)};
    if (!keepsGroups(b, stateful, loops))
      return op->emitOpError(
          "needs tiles that are multiples of its group_size");
    return tileChannels(b, stateful, loops);
  }

  LogicalResult getResultTilePosition(Operation *op, OpBuilder &b,
                                      unsigned result,
                                      ArrayRef<OpFoldResult> offsets,
                                      ArrayRef<OpFoldResult> sizes,
                                      Extents &resultOffsets,
                                      Extents &resultSizes) const {
    return unpack(getOperandTile(b, cast<StatefulOp>(op),
                                 getDestination(op, result),
                                 {Extents(offsets), Extents(sizes)}),
                  resultOffsets, resultSizes);
  }

  /// For fusion into a consumer. That its dynamic sizes are whole cannot be
  /// told here, so a tile that starts at the first token is cut from them all.
  FailureOr<TilingResult>
  generateResultTileValue(Operation *op, OpBuilder &b, unsigned result,
                          ArrayRef<OpFoldResult> offsets,
                          ArrayRef<OpFoldResult> sizes) const {
    auto stateful = cast<StatefulOp>(op);
    size_t channels = *findChannelDim(stateful, getDestination(op, result));
    Tile loops = getAllLoops(b, stateful);
    Tile wanted{Extents(offsets), Extents(sizes)};
    loops.offsets[channelLoop] =
        std::exchange(wanted.offsets[channels], b.getIndexAttr(0));
    loops.sizes[channelLoop] = sizes[channels];
    if (!llvm::all_of(wanted.offsets, isZeroInteger) ||
        !keepsGroups(b, stateful, loops))
      return failure();

    TilingResult tiled = tileChannels(b, stateful, loops);
    Value value = tiled.tiledValues[result];
    if (!cast<ShapedType>(value.getType()).hasStaticShape() ||
        getWhole(b, value).sizes != wanted.sizes)
      value = createSlice(b, value, wanted)->getResult(0);
    tiled.tiledValues = {value};
    return tiled;
  }

  LogicalResult getIterationDomainTileFromResultTile(
      Operation *op, OpBuilder &b, unsigned result,
      ArrayRef<OpFoldResult> offsets, ArrayRef<OpFoldResult> sizes,
      SmallVectorImpl<OpFoldResult> &loopOffsets,
      SmallVectorImpl<OpFoldResult> &loopSizes) const {
    return unpack(getLoopTile(b, cast<StatefulOp>(op),
                              getDestination(op, result),
                              {Extents(offsets), Extents(sizes)}),
                  loopOffsets, loopSizes);
  }

  // These two are for fusion into a producer.

  LogicalResult getIterationDomainTileFromOperandTiles(
      Operation *op, OpBuilder &b, ArrayRef<unsigned> operands,
      ArrayRef<Extents> offsets, ArrayRef<Extents> sizes,
      SmallVectorImpl<OpFoldResult> &loopOffsets,
      SmallVectorImpl<OpFoldResult> &loopSizes) const {
    return unpack(getCommonLoopTile(b, op, operands, offsets, sizes),
                  loopOffsets, loopSizes);
  }

  FailureOr<TilingResult> getTiledImplementationFromOperandTiles(
      Operation *op, OpBuilder &b, ArrayRef<unsigned> operands,
      ArrayRef<Extents> offsets, ArrayRef<Extents> sizes) const {
    FailureOr<Tile> loops = getCommonLoopTile(b, op, operands, offsets, sizes);
    if (failed(loops))
      return failure();
    return tileChannels(b, cast<StatefulOp>(op), *loops);
  }
};

} // namespace

void ccv::registerTilingInterfaceExternalModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, CCVDialect *) {
    context->loadDialect<memref::MemRefDialect>();
    attachToForwardOps<Model>(context);
  });
}
