//===- RegionBuilder.cpp - Elementwise ops as one scalar region -----------===//

#include "RegionBuilder.h"

#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Emit/Fused.h"
#include "ccv/Emit/Tiles.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;

RegionBuilder::RegionBuilder(const SetVector<Operation *> &members,
                             Location loc)
    : members(members), b(loc, loc.getContext()) {
  b.setInsertionPointToStart(&body);
}

Value RegionBuilder::getElement(Access access) {
  if (Value element = known.lookup({access.value, access.map}))
    return element;
  Operation *source = access.value.getDefiningOp();
  std::optional<Elementwise> op = Elementwise::match(source);
  Value element;
  if (op && (members.contains(source) || op->isBroadcast())) {
    SmallVector<Value> arguments;
    for (auto [value, map] : op->getInputs())
      arguments.push_back(getElement({value, map.compose(access.map)}));
    element = inlineBody(b, op->getBody(), arguments);
  } else {
    leaves.push_back(access);
    element = body.addArgument(getElementTypeOrSelf(access.value),
                               access.value.getLoc());
  }
  return known[{access.value, access.map}] = element;
}

Value RegionBuilder::apply(const Fused &fused, Value element) {
  if (!fused)
    return element;
  SmallVector<Value> arguments = {element};
  for (Value input : fused.inputs)
    arguments.push_back(getElement({input, getFusedMap(input.getType())}));
  return inlineBody(b, *fused.body, arguments);
}

Value RegionBuilder::takeResult(Type type) {
  return body.insertArgument(0U, type, b.getLoc());
}

void RegionBuilder::define(Value tensor, Value element) {
  known[{tensor, b.getMultiDimIdentityMap(2)}] = element;
}

std::optional<Access> RegionBuilder::takeInput() {
  Access *found = llvm::find_if(
      leaves, [](const Access &leaf) { return leaf.map.isPermutation(); });
  if (found == leaves.end())
    return std::nullopt;
  Access input = *found;
  BlockArgument old = body.getArgument(found - leaves.begin());
  old.replaceAllUsesWith(body.insertArgument(0U, old.getType(), old.getLoc()));
  body.eraseArgument(old.getArgNumber());
  leaves.erase(found);
  return input;
}

Fused RegionBuilder::finish(OpBuilder &outside, Value yielded, bool onPadding) {
  YieldOp::create(b, yielded, onPadding);
  return {&body, llvm::map_to_vector(leaves, [&](Access leaf) {
            return buildFusedInput(outside, leaf);
          })};
}

Value ccv::buildFusedInput(OpBuilder &builder, Access leaf) {
  auto [value, map] = leaf;
  LocBuilder b(value.getLoc(), builder);
  if (!map.isProjectedPermutation()) {
    SmallVector<Span> spans;
    for (auto [dim, index] : llvm::enumerate(map.getResults()))
      spans.push_back(isa<AffineDimExpr>(index)
                          ? Span(0, getSize(b, value, dim))
                          : Span(Index(0)));
    value = getSlice(b, value, spans);
    map = map.dropZeroResults();
  }
  if (map.getNumResults() == 0 || map.isMinorIdentity())
    return value;
  auto type = cast<RankedTensorType>(value.getType());
  if (map.getNumResults() == 1)
    return tensor::ExpandShapeOp::create(
        b, type.clone({type.getDimSize(0), 1}), value,
        SmallVector<ReassociationIndices>(1, {0, 1}));
  // Bufferization makes strides of this.
  return buildTranspose(
      b, value,
      Temporaries(b, /*areTensors=*/true)
          .allocate({getSize(b, value, 1), getSize(b, value, 0)},
                    type.getElementType()));
}
