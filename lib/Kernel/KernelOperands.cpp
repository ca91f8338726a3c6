//===- KernelOperands.cpp - A kernel's view of its operands ---------------===//

#include "ccv/Kernel/KernelOperands.h"

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Emit/Arithmetic.h"
#include "ccv/Kernel/Storage.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace ccv;
using namespace mlir;

/// Views a fused input as [N, C].
static Value viewBroadcast(LocBuilder &b, const Batch &batch, Value input) {
  Type type = input.getType();
  input = viewAsStorage(b, input);
  if (!isa<MemRefType>(type) || isPerElement(type))
    return input;
  auto metadata = memref::ExtractStridedMetadataOp::create(b, input);
  SmallVector<OpFoldResult> strides(2, b.getIndexAttr(0));
  if (Dim first = getFusedDims(type).front(); first != Dim::None)
    strides[first == Dim::Tokens ? 0 : 1] =
        metadata.getConstifiedMixedStrides().front();
  return memref::ReinterpretCastOp::create(
      b, metadata.getBaseBuffer(), metadata.getConstifiedMixedOffset(),
      {batch.getNumTokens().getFoldResult(b),
       batch.getNumChannels().getFoldResult(b)},
      strides);
}

/// Returns how many trailing dimensions of `view` the contiguous runs of its
/// tiles span: 1 for a row of channels, 2 for channels that each have all their
/// samples together, and else 0.
static int64_t getRunRank(Value view) {
  auto type = dyn_cast<MemRefType>(view.getType());
  if (!type)
    return 0;
  auto [strides, offset] = type.getStridesAndOffset();
  int64_t time = type.getRank() - 2;
  if (strides.back() == 1)
    return 1;
  bool isPacked = time >= 0 && strides[time] == 1 && !type.isDynamicDim(time) &&
                  strides.back() == type.getDimSize(time);
  return isPacked ? 2 : 0;
}

/// Returns null for an operand that a kernel does not cut into tiles.
static Value viewOperand(LocBuilder &b, StatefulOp op, Operand operand) {
  Value array = op.getArray(operand);
  // The array's own type would not tell, since a producer may read integers.
  Elements elements = getInfo(operand).elements;
  if (!array || elements == Elements::Integers || elements == Elements::Flags ||
      llvm::is_contained({Operand::KernelDelta, Operand::PreviousMask,
                          Operand::TapDelta, Operand::Scratch},
                         operand) ||
      (operand == Operand::StateUpdate && !op.capturesTokens()))
    return nullptr;
  if (getDims(operand) == getDims(Operand::Weight))
    return viewPermuted(b, array, {1, op.getNumTaps()}, {1, 2, 0});
  if (!isState(operand))
    return viewAsStorage(b, array);
  int64_t width = op.getStateWidth().value_or(ShapedType::kDynamic);
  return width == 0
             ? Value()
             : viewPermuted(b, array, {ShapedType::kDynamic, width}, {0, 2, 1});
}

KernelOperands::KernelOperands(LocBuilder &b, StatefulOp op, Trust trust)
    : Batch(b, op, trust), b(b) {
  for (Operand operand : allOperands)
    if (Value view = viewOperand(b, op, operand))
      views[operand] = view;
  for (Value fused : op.getProducer().inputs)
    producerInputs.push_back(viewBroadcast(b, *this, fused));
  for (Value fused : op.getConsumer().inputs)
    consumerInputs.push_back(viewBroadcast(b, *this, fused));
  deltas =
      op.isDynamicMode()
          ? viewAsStorage(b, op.getDeltas())
          : viewPermuted(b, op.getDeltas(),
                         {ShapedType::kDynamic, op.getNumTaps()}, {0, 2, 1});
  mask = viewAsStorage(b, op.getArray(Operand::PreviousMask));
}

Type KernelOperands::getStorageType() const {
  return ccv::getStorageType(getOp().getDataType());
}

Type KernelOperands::getStateStorageType() const {
  return ccv::getStorageType(getOp().getStateType());
}

int64_t KernelOperands::scaleAlignment(Value view, int64_t bytes) const {
  int64_t own = cast<MemRefType>(view.getType()).getElementTypeBitWidth() / 8;
  int64_t usual = getStorageType().getIntOrFloatBitWidth() / 8;
  return own < usual ? bytes * own / usual : std::max(bytes, own);
}

Index KernelOperands::getOutputAddress() const {
  return getAddress(b, *views[Operand::Output]);
}

Value KernelOperands::buildIsAligned(int64_t bytes) const {
  SmallVector<Value> all;
  OpKind kind = getOp().getKind();
  // ptxas spills a register in one kernel if these are in the table's order.
  for (Operand operand :
       {ccv::getTokens(kind), Operand::Output, Operand::Weight, Operand::Bias,
        ccv::getOldState(kind), ccv::getNewState(kind), Operand::StateUpdate,
        Operand::OutputGrad, Operand::InputGrad, Operand::FinalStateGrad,
        Operand::InitialStateGrad})
    if (has(operand))
      all.push_back(*views[operand]);
  all.append(producerInputs);
  all.append(consumerInputs);
  // Only deltas for each channel are loaded as vectors.
  if (deltas && getOp().getContractAttributes().groupSize == 1 &&
      getRunRank(deltas) == 1)
    all.push_back(deltas);
  return buildAreAligned(all, bytes);
}

Value KernelOperands::buildCanStreamOutput() const {
  Value output = *views[Operand::Output];
  if (getRunRank(output) != 1)
    return getBool(b, false);
  return buildAreAligned(output, cacheLineBytes);
}

Value KernelOperands::buildCanStreamState() const {
  if (!has(Operand::FinalState) || getRunRank(*views[Operand::FinalState]) != 2)
    return getBool(b, false);
  Value oldState = *views[Operand::InitialState],
        newState = *views[Operand::FinalState];
  // In place, its lines have just been read.
  Value isInPlace =
      isEqual(b, getAddress(b, oldState), getAddress(b, newState));
  return allOf(
      b, {negate(b, isInPlace), buildAreAligned(newState, cacheLineBytes)});
}

Value KernelOperands::buildAreAligned(ArrayRef<Value> arrays,
                                      int64_t bytes) const {
  Value bits = Index(0).getValue(b);
  auto include = [&](Index address) {
    bits = b.createOrFold<arith::OrIOp>(bits, address.getValue(b));
  };
  for (Value view : arrays) {
    if (getRunRank(view) == 0)
      continue;
    auto type = cast<MemRefType>(view.getType());
    int64_t width = type.getElementTypeBitWidth() / 8;
    auto metadata = memref::ExtractStridedMetadataOp::create(b, view);
    int64_t scale = std::max<int64_t>(bytes / scaleAlignment(view, bytes), 1);
    include(getAddress(b, view) * scale);
    for (int64_t dim : llvm::seq(type.getRank() - getRunRank(view)))
      if (type.getDimSize(dim) != 1)
        include(Index(b, metadata.getConstifiedMixedStrides()[dim]) *
                (width * scale));
  }
  return isEqual(b, Index(b, bits) % bytes, 0);
}

KernelOperands KernelOperands::assumeAligned(int64_t bytes) const {
  KernelOperands aligned = *this;
  aligned.alignment = bytes;
  return aligned;
}

SmallVector<Value *> KernelOperands::listTokenViews() {
  SmallVector<Value *> byToken;
  for (Operand operand : views.getPresent())
    if (isPerToken(operand))
      byToken.push_back(&*views[operand]);
  for (Value &fused : llvm::concat<Value>(producerInputs, consumerInputs))
    if (isa<MemRefType>(fused.getType()))
      byToken.push_back(&fused);
  return byToken;
}

KernelOperands KernelOperands::cutTo(const Sequence &sequence,
                                     Span tokens) const {
  KernelOperands moved = *this;
  auto cut = [&](Value &view, bool isStacked) {
    auto metadata = memref::ExtractStridedMetadataOp::create(b, view);
    SmallVector<OpFoldResult> sizes = metadata.getConstifiedMixedSizes();
    SmallVector<OpFoldResult> strides = metadata.getConstifiedMixedStrides();
    Index offset(b, metadata.getConstifiedMixedOffset());
    Index row = tokens.begin;
    if (isStacked) {
      offset = offset + sequence.index.widen() * Index(b, strides.front());
      sizes.erase(sizes.begin());
      strides.erase(strides.begin());
    } else {
      row = sequence.start.widen() + row;
    }
    offset = offset + row * Index(b, strides.front());
    sizes.front() = tokens.size.getFoldResult(b);
    view = memref::ReinterpretCastOp::create(
        b, metadata.getBaseBuffer(), offset.getFoldResult(b), sizes, strides);
  };
  for (Value *view : moved.listTokenViews())
    cut(*view, cast<MemRefType>(view->getType()).getRank() == 3);
  for (Value *view : {&moved.deltas, &moved.mask})
    if (*view)
      cut(*view, /*isStacked=*/false);
  return moved;
}

int64_t KernelOperands::getColumnWord() const {
  return 8 * maxAccessBytes / getStorageType().getIntOrFloatBitWidth();
}

bool KernelOperands::hasColumns(Value view) const {
  auto type = cast<MemRefType>(view.getType());
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  return strides.size() == 2 && strides[0] == 1 && strides[1] != 0 &&
         strides[1] != 1 && type.getElementType() == getStorageType();
}

Value KernelOperands::buildAreColumnsAligned() const {
  Value bits = Index(0).getValue(b);
  KernelOperands all = *this;
  for (Value *view : all.listTokenViews()) {
    if (!hasColumns(*view))
      continue;
    auto metadata = memref::ExtractStridedMetadataOp::create(b, *view);
    Index stride(b, metadata.getConstifiedMixedStrides().back());
    for (Index bytes :
         {getAddress(b, *view), stride * (maxAccessBytes / getColumnWord())})
      bits = b.createOrFold<arith::OrIOp>(bits, bytes.getValue(b));
  }
  return isEqual(b, Index(b, bits) % maxAccessBytes, 0);
}

KernelOperands KernelOperands::assumeAlignedColumns() const {
  KernelOperands aligned = *this;
  aligned.areColumnsAligned = true;
  return aligned;
}

Value KernelOperands::getTile(Value view, ArrayRef<Span> spans) const {
  Value tile = getSlice(b, view, spans);
  if (areColumnsAligned && hasColumns(view)) {
    if (spans.front().size.getConstant().value_or(1) % getColumnWord() == 0)
      tile.getDefiningOp()->setAttr(CCVDialect::alignmentAttrName,
                                    b.getI64IntegerAttr(maxAccessBytes));
    return tile;
  }
  int64_t runRank = alignment > 0 ? getRunRank(view) : 0;
  // Some of a channel's samples, without the others, are no aligned run.
  auto type = cast<MemRefType>(view.getType());
  int64_t time = type.getRank() - 2;
  if (runRank == 1 ||
      (runRank == 2 && spans[time].size.getConstant() == type.getDimSize(time)))
    tile.getDefiningOp()->setAttr(
        CCVDialect::alignmentAttrName,
        b.getI64IntegerAttr(scaleAlignment(view, alignment)));
  return tile;
}

Value KernelOperands::getTokens(Operand operand, const Sequence &sequence,
                                Span tokens, Span channels) const {
  Value view = *views[operand];
  if (getRank(operand) == 3)
    return getTile(view, {sequence.index, tokens, channels});
  // Upstream crashes on a view that both drops a dimension and has a step.
  if (cast<MemRefType>(view.getType()).getRank() == 3)
    view = getSlice(
        b, view,
        {sequence.index, {0, getSize(b, view, 1)}, {0, getSize(b, view, 2)}});
  else
    tokens.begin = sequence.start + tokens.begin;
  return getTile(view, {tokens, channels});
}

Value KernelOperands::getDeltas(Index tap) const {
  return getSlice(b, deltas,
                  {{0, getSize(b, deltas, 0)},
                   getDeltaIndex(getOp(), tap),
                   {0, getSize(b, deltas, 2)}});
}

SmallVector<Value> KernelOperands::getFused(ValueRange inputs,
                                            const Sequence &sequence,
                                            Span tokens, Span channels) const {
  tokens.begin = sequence.start + tokens.begin;
  return llvm::map_to_vector(inputs, [&](Value view) {
    return isa<MemRefType>(view.getType()) ? getTile(view, {tokens, channels})
                                           : view;
  });
}

Value KernelOperands::getState(Operand operand, Index slot, Span samples,
                               Span channels) const {
  return getTile(*views[operand], {slot, samples, channels});
}

Value KernelOperands::getWeights(Span taps, Span channels,
                                 Operand operand) const {
  return getTile(*views[operand], {Index(0), taps, channels});
}

Value KernelOperands::getBias(Span channels, Operand operand) const {
  return has(operand) ? getTile(*views[operand], channels) : Value();
}
