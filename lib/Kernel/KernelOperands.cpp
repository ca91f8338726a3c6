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

KernelOperands::KernelOperands(LocBuilder &b, StatefulOp op, Trust trust)
    : Batch(b, op, trust), b(b),
      input(viewAsStorage(b, op.getArray(getTokens(op.getKind())))),
      output(viewAsStorage(b, op.getArray(Operand::Output))),
      bias(viewAsStorage(b, op.getArray(Operand::Bias))) {
  if (op.convolves())
    weight = viewPermuted(b, op.getArray(Operand::Weight), {1, op.getNumTaps()},
                          {1, 2, 0});
  if (hasState()) {
    auto viewState = [&](Operand operand) {
      std::array inner = {ShapedType::kDynamic,
                          op.getStateWidth().value_or(ShapedType::kDynamic)};
      return viewPermuted(b, op.getArray(operand), inner, {0, 2, 1});
    };
    oldState = viewState(ccv::getOldState(op.getKind()));
    newState = viewState(ccv::getNewState(op.getKind()));
  }
  if (op.capturesTokens())
    stateUpdate = viewAsStorage(b, op.getArray(Operand::StateUpdate));
  for (Value fused : op.getProducer().inputs)
    producerInputs.push_back(viewBroadcast(b, *this, fused));
  for (Value fused : op.getConsumer().inputs)
    consumerInputs.push_back(viewBroadcast(b, *this, fused));
  if (Value deltas = viewAsStorage(b, op.getArray(Operand::KernelDelta))) {
    for (int64_t tap : {0, 1})
      dynamicInputs.push_back(getSlice(b, deltas,
                                       {{0, getNumTokens()},
                                        Index(getDeltaIndex(op, tap)),
                                        {0, getSize(b, deltas, 2)}}));
    dynamicInputs.push_back(
        viewAsStorage(b, op.getArray(Operand::PreviousMask)));
  }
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

Index KernelOperands::getOutputAddress() const { return getAddress(b, output); }

Value KernelOperands::buildIsAligned(int64_t bytes) const {
  SmallVector<Value> views = {input,    output,   weight,     bias,
                              oldState, newState, stateUpdate};
  views.append(producerInputs);
  views.append(consumerInputs);
  // Only deltas for each channel are loaded as vectors.
  if (!dynamicInputs.empty() && getOp().getContractAttributes().groupSize == 1)
    llvm::append_range(views, llvm::drop_end(dynamicInputs));
  return buildAreAligned(views, bytes);
}

Value KernelOperands::buildCanStreamOutput() const {
  if (getRunRank(output) != 1)
    return getBool(b, false);
  return buildAreAligned(output, cacheLineBytes);
}

Value KernelOperands::buildCanStreamState() const {
  if (getOp().getKind() != OpKind::Varlen || getRunRank(newState) != 2)
    return getBool(b, false);
  // In place, its lines have just been read.
  Value isInPlace =
      isEqual(b, getAddress(b, oldState), getAddress(b, newState));
  return allOf(
      b, {negate(b, isInPlace), buildAreAligned(newState, cacheLineBytes)});
}

Value KernelOperands::buildAreAligned(ArrayRef<Value> views,
                                      int64_t bytes) const {
  Value bits = Index(0).getValue(b);
  auto include = [&](Index address) {
    bits = b.createOrFold<arith::OrIOp>(bits, address.getValue(b));
  };
  for (Value view : views) {
    if (!view || getRunRank(view) == 0)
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

KernelOperands KernelOperands::cutTo(Span rows) const {
  KernelOperands moved = *this;
  SmallVector<Value *> views = {&moved.input, &moved.output};
  for (Value &fused : llvm::concat<Value>(
           moved.producerInputs, moved.consumerInputs, moved.dynamicInputs))
    if (isa<MemRefType>(fused.getType()))
      views.push_back(&fused);
  for (Value *view : views) {
    auto metadata = memref::ExtractStridedMetadataOp::create(b, *view);
    SmallVector<OpFoldResult> strides = metadata.getConstifiedMixedStrides();
    Index offset = Index(b, metadata.getConstifiedMixedOffset()) +
                   rows.begin * Index(b, strides[0]);
    SmallVector<OpFoldResult> sizes = metadata.getConstifiedMixedSizes();
    sizes[0] = rows.size.getFoldResult(b);
    *view = memref::ReinterpretCastOp::create(
        b, metadata.getBaseBuffer(), offset.getFoldResult(b), sizes, strides);
  }
  return moved;
}

Value KernelOperands::getTile(Value view, ArrayRef<Span> spans) const {
  Value tile = getSlice(b, view, spans);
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

Value KernelOperands::getInput(const Sequence &sequence, Span tokens,
                               Span channels) const {
  if (!output)
    return getTile(input, {sequence.index, tokens, channels});
  tokens.begin = sequence.start + tokens.begin;
  return getTile(input, {tokens, channels});
}

Value KernelOperands::getOutput(const Sequence &sequence, Span tokens,
                                Span channels) const {
  tokens.begin = sequence.start + tokens.begin;
  return getTile(output, {tokens, channels});
}

SmallVector<Value> KernelOperands::getFused(ValueRange views,
                                            const Sequence &sequence,
                                            Span tokens, Span channels) const {
  tokens.begin = sequence.start + tokens.begin;
  return llvm::map_to_vector(views, [&](Value view) {
    return isa<MemRefType>(view.getType()) ? getTile(view, {tokens, channels})
                                           : view;
  });
}

Value KernelOperands::getStateUpdate(const Sequence &sequence, Span tokens,
                                     Span channels) const {
  return getTile(stateUpdate, {sequence.index, tokens, channels});
}

Value KernelOperands::getOldState(const Sequence &sequence, Span samples,
                                  Span channels) const {
  return getTile(oldState, {sequence.readSlot, samples, channels});
}

Value KernelOperands::getNewState(const Sequence &sequence, Span samples,
                                  Span channels) const {
  return getTile(newState, {sequence.writeSlot, samples, channels});
}

Value KernelOperands::getWeights(Span taps, Span channels) const {
  return getTile(weight, {Index(0), taps, channels});
}

Value KernelOperands::getBias(Span channels) const {
  return bias ? getTile(bias, channels) : Value();
}
