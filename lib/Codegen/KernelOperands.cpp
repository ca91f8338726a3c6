//===- KernelOperands.cpp - A kernel's view of its operands ---------------===//

#include "ccv/Codegen/KernelOperands.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;

/// Views a memref of 16-bit floats as one of i16. Upstream has no op for this;
/// the cast folds away in the LLVM dialect, where both have one descriptor.
static Value viewAsStorage(LocBuilder &b, Value array) {
  if (!array || getElementTypeOrSelf(array).isF32())
    return array;
  Type type = cast<MemRefType>(array.getType()).clone(b.getI16Type());
  return UnrealizedConversionCastOp::create(b, type, array).getResult(0);
}

/// Permutes a rank-3 memref whose last two sizes are `inner`. They are made
/// static first where that makes the strides static.
static Value viewPermuted(LocBuilder &b, Value array, ArrayRef<int64_t> inner,
                          ArrayRef<unsigned> permutation) {
  auto type = cast<MemRefType>(array.getType());
  SmallVector<int64_t> shape(type.getShape());
  for (auto [size, known] : llvm::zip_equal(llvm::drop_begin(shape), inner))
    if (ShapedType::isStatic(known))
      size = known;
  if (type.getLayout().isIdentity())
    array = b.createOrFold<memref::CastOp>(type.clone(shape), array);
  AffineMap map = AffineMap::getPermutationMap(permutation, b.getContext());
  return memref::TransposeOp::create(b, viewAsStorage(b, array),
                                     AffineMapAttr::get(map));
}

KernelOperands::KernelOperands(LocBuilder &b, VarlenCausalConvOp op)
    : b(b), capacity(op.getStateUpdateCapacity()),
      numTokens(getSize(b, op.getInput(), 0)),
      numSequences(getSize(b, op.getOffsets(), 0) - 1),
      numChannels(getSize(b, op.getInput(), 1)), offsets(op.getOffsets()),
      captureCount(op.getCaptureCount()),
      input(viewAsStorage(b, op.getInput())),
      output(viewAsStorage(b, op.getOutput())),
      weight(viewPermuted(b, op.getWeight(), {1, op.getNumTaps()}, {1, 2, 0})),
      bias(viewAsStorage(b, op.getBias())) {
  if (op.getHistorySize() > 0) {
    std::array inner = {ShapedType::kDynamic, op.getHistorySize()};
    oldState = viewPermuted(b, op.getInitialState(), inner, {0, 2, 1});
    newState = viewPermuted(b, op.getFinalState(), inner, {0, 2, 1});
  }
  if (op.capturesTokens())
    captured = viewAsStorage(b, op.getStateUpdate());
}

Type KernelOperands::getStorageType() const {
  return getElementTypeOrSelf(input);
}

Index KernelOperands::loadOffset(Index position) const {
  return loadIndex(b, offsets, position);
}

Sequence KernelOperands::loadSequence(Index index) const {
  Index start = loadOffset(index);
  return {index, start, loadOffset(index + 1) - start};
}

Index KernelOperands::loadCaptureCount(const Sequence &sequence) const {
  Index count = max(loadIndex(b, captureCount, sequence.index), 0);
  return min(count, min(sequence.length, capacity));
}

Value KernelOperands::getInput(const Sequence &sequence, Span tokens,
                               Span channels) const {
  tokens.begin = sequence.start + tokens.begin;
  return getSlice(b, input, {tokens, channels});
}

Value KernelOperands::getOutput(const Sequence &sequence, Span tokens,
                                Span channels) const {
  tokens.begin = sequence.start + tokens.begin;
  return getSlice(b, output, {tokens, channels});
}

Value KernelOperands::getCaptured(const Sequence &sequence, Span tokens,
                                  Span channels) const {
  return getSlice(b, captured, {sequence.index, tokens, channels});
}

Value KernelOperands::getOldState(const Sequence &sequence, Span samples,
                                  Span channels) const {
  return getSlice(b, oldState, {sequence.index, samples, channels});
}

Value KernelOperands::getNewState(const Sequence &sequence, Span samples,
                                  Span channels) const {
  return getSlice(b, newState, {sequence.index, samples, channels});
}

Value KernelOperands::getWeights(Span taps, Span channels) const {
  return getSlice(b, weight, {Index(0), taps, channels});
}

Value KernelOperands::getBias(Span channels) const {
  return bias ? getSlice(b, bias, channels) : Value();
}
