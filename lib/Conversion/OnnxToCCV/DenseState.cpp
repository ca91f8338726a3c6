//===- DenseState.cpp - A dense node's states, and the op's ---------------===//

#include "DenseState.h"
#include "ccv/Emit/Reshapes.h"
#include "ccv/Emit/Tiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace ccv;
using namespace mlir;

static Value takeLastSlot(LocBuilder &b, Value slots, int64_t window) {
  // The cast is what has a dynamic number of slots checked.
  auto type = cast<RankedTensorType>(slots.getType());
  SmallVector<int64_t> shape(type.getShape());
  shape[0] = window;
  slots = b.createOrFold<tensor::CastOp>(type.clone(shape), slots);
  Sizes sizes = getSizes(b, slots);
  sizes.erase(sizes.begin());
  // Upstream's verifier refuses any slice of an empty tensor.
  if (llvm::is_contained(shape, 0))
    return tensor::EmptyOp::create(b, sizes, type.getElementType());
  SmallVector<Span> spans = {Index(window - 1)};
  for (OpFoldResult size : sizes)
    spans.emplace_back(0, Index(b, size));
  return getSlice(b, slots, spans);
}

static Value transposeInto(LocBuilder &b, Value past, Value to) {
  auto type = cast<RankedTensorType>(to.getType());
  ArrayRef<int64_t> shape = type.getShape();
  past = b.createOrFold<tensor::CastOp>(
      type.clone({shape[0], shape[2], shape[1]}), past);
  return getWrittenArray(
      linalg::TransposeOp::create(b, past, to, ArrayRef<int64_t>{0, 2, 1}));
}

Value ccv::buildPastState(LocBuilder &b, const Node &node,
                          const DenseNode &dense, OpFoldResult sequences,
                          OpFoldResult channels) {
  int64_t samples = dense.countSamples();
  Sizes sizes = {sequences, channels, b.getIndexAttr(samples)};
  auto buildEmpty = [&]() -> Value {
    return tensor::EmptyOp::create(
        b, sizes, node.getInputType(DenseNode::Input).getElementType());
  };
  Value past = node.getInput(b, DenseNode::PastState, dense.getStateRank());
  if (!past)
    return buildZeroFill(b, buildEmpty());
  if (dense.window != 0)
    past = takeLastSlot(b, past, dense.window);
  past = collapseChannels(b, past);
  if (samples == dense.history)
    return dense.stateChannelsLast ? swapLastTwo(b, past) : past;

  // A pool is updated in place, and a node leaves its inputs alone.
  if (samples == dense.stateLength)
    return dense.stateChannelsLast ? transposeInto(b, past, buildEmpty())
                                   : buildCopy(b, past, buildEmpty());
  // A window's pool is built in the node's layout, so that the transpositions
  // become strides. Its first samples end up only in slots that are zeros.
  SmallVector<Span> spans = {{0, Index(b, sequences)},
                             {0, Index(b, channels)},
                             {samples - dense.stateLength, dense.stateLength}};
  if (dense.stateChannelsLast) {
    std::swap(sizes[1], sizes[2]);
    std::swap(spans[1], spans[2]);
  }
  Value pool = updateSlice(b, buildEmpty(), spans,
                           [&](Value to) { return buildCopy(b, past, to); });
  return dense.stateChannelsLast ? swapLastTwo(b, pool) : pool;
}

/// Slot j is the P samples of `state` from j on, if a token of these `length`
/// ends it.
static Value unfoldWindow(LocBuilder &b, const DenseNode &dense, Value state,
                          Index length) {
  Type element = getElementTypeOrSelf(state);
  Sizes sizes = getSizes(b, state);
  unsigned time = dense.stateChannelsLast ? 1 : 2;
  sizes[time] = b.getIndexAttr(dense.stateLength);
  sizes.insert(sizes.begin(), b.getIndexAttr(dense.window));
  Value slots = tensor::EmptyOp::create(b, sizes, element);
  if (dense.stateLength == 0)
    return slots;

  // With no tokens, the state still passes through the last slot.
  Index firstSlot = dense.window - max(length, 1);
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(element));
  AffineMap loops = b.getMultiDimIdentityMap(4);
  SmallVector<AffineExpr> source(loops.getResults().drop_front());
  source[time] = source[time] + loops.getResult(0);
  return buildGeneric(
      b, state, slots, {AffineMap::get(4, 0, source, b.getContext()), loops},
      [&](ValueRange elements) {
        Index index(b, linalg::IndexOp::create(b, 0).getResult());
        return arith::SelectOp::create(b, isLess(b, index, firstSlot), zero,
                                       elements[0]);
      });
}

Value ccv::buildPresentState(LocBuilder &b, const DenseNode &dense, Value state,
                             Value output) {
  if (dense.stateChannelsLast)
    state = swapLastTwo(b, state);
  if (dense.window != 0)
    state = unfoldWindow(b, dense, state,
                         getSize(b, output, dense.channelsLast ? 1 : 2));
  if (!dense.stateChannelsLast)
    return state;
  Sizes sizes = getSizes(b, output);
  sizes[1] = b.getIndexAttr(dense.stateLength);
  if (dense.window != 0)
    sizes.insert(sizes.begin(), b.getIndexAttr(dense.window));
  return expand(b, state,
                joinFrom(dense.window == 0 ? 2 : 3, dense.getStateRank()),
                sizes);
}
