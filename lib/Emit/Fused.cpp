//===- Fused.cpp - The code in an op's regions ----------------------------===//

#include "ccv/Emit/Fused.h"

#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Emit/Batch.h"
#include "ccv/Emit/Tiles.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace ccv;
using namespace mlir;

Value ccv::inlineBody(OpBuilder &b, Block &body, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  for (Operation &op : llvm::drop_end(body))
    b.clone(op, mapping);
  return mapping.lookupOrDefault(body.back().getOperand(0));
}

AffineMap ccv::getFusedMap(Type type) {
  Builder b(type.getContext());
  SmallVector<AffineExpr> indices;
  for (Dim dim : getFusedDims(type))
    if (dim == Dim::One)
      indices.push_back(b.getAffineConstantExpr(0));
    else if (dim != Dim::None)
      indices.push_back(b.getAffineDimExpr(dim == Dim::Tokens ? 0 : 1));
  return AffineMap::get(/*dimCount=*/2, /*symbolCount=*/0, indices,
                        b.getContext());
}

/// Emits `to = fused(from)`. Given `isKept`, of [N] integers, the rows for
/// which that is 0 are zero instead.
static Value applyToAll(LocBuilder &b, const Fused &fused, Value from, Value to,
                        Value isKept = nullptr) {
  AffineMap identity = b.getMultiDimIdentityMap(2);
  SmallVector<Value> inputs = {from};
  SmallVector<AffineMap> maps = {identity};
  for (Value input : fused.inputs) {
    inputs.push_back(input);
    maps.push_back(getFusedMap(input.getType()));
  }
  size_t count = inputs.size();
  if (isKept) {
    inputs.push_back(isKept);
    maps.push_back(identity.getSubMap(0));
  }
  maps.push_back(identity);
  return buildGeneric(b, inputs, to, maps, [&](ValueRange elements) -> Value {
    Value value = inlineBody(b, *fused.body, elements.take_front(count));
    if (!isKept)
      return value;
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(value.getType()));
    return arith::SelectOp::create(b, isNonZero(b, elements[count]), value,
                                   zero);
  });
}

/// Returns an array of T with the shape of `tokens`.
static Value allocateLike(LocBuilder &b, Temporaries &temporaries,
                          StatefulOp op, Value tokens) {
  return temporaries.allocate({getSize(b, tokens, 0), getSize(b, tokens, 1)},
                              op.getDataType());
}

StatefulOp ccv::unfuseProducer(RewriterBase &rewriter, StatefulOp op) {
  auto [producer, consumer] = op.getFusion();
  if (!producer)
    return op;
  rewriter.setInsertionPoint(op);
  LocBuilder b(op.getLoc(), rewriter);
  Temporaries temporaries(b, op.isOnTensors());
  PerOperand<Value> arrays = getArrays(op);
  Value &input = *arrays[Operand::Input];
  input =
      applyToAll(b, producer, input, allocateLike(b, temporaries, op, input));
  StatefulOp rest = createLike(b, op, arrays, {Fused(), consumer});
  temporaries.release();
  rewriter.replaceOp(op, rest);
  return rest;
}

/// Returns 1 for each row that a sequence computes, and 0 for padding.
static Value findComputedRows(LocBuilder &b, Temporaries &temporaries,
                              StatefulOp op) {
  Batch batch(b, op, Batch::Trust::Checked);
  return buildSums(b, temporaries, batch.getNumTokens(),
                   batch.getNumSequences(), [&](Index row, Index index) {
                     Sequence sequence = batch.loadSequence(index);
                     Index token = row - sequence.start;
                     Index length =
                         select(b, sequence.isPadding, 0, sequence.length);
                     return select(b, isLess(b, token, 0), 0,
                                   select(b, isLess(b, token, length), 1, 0));
                   });
}

StatefulOp ccv::unfuseConsumer(RewriterBase &rewriter, StatefulOp op) {
  auto [producer, consumer] = op.getFusion();
  if (!consumer)
    return op;
  rewriter.setInsertionPoint(op);
  LocBuilder b(op.getLoc(), rewriter);
  Temporaries temporaries(b, op.isOnTensors());
  PerOperand<Value> arrays = getArrays(op);
  Value output = *arrays[Operand::Output];
  Value plain = allocateLike(b, temporaries, op, output);
  arrays[Operand::Output] = plain;
  StatefulOp rest = createLike(b, op, arrays, {producer, Fused()});

  Value isKept;
  if (op.getKind() == OpKind::Pooled && !op.consumesPadding())
    isKept = findComputedRows(b, temporaries, op);
  SmallVector<Value> results(rest->getResults());
  output = applyToAll(b, consumer, results.empty() ? plain : results[0], output,
                      isKept);
  if (!results.empty())
    results[0] = output;
  temporaries.release();
  rewriter.replaceOp(op, results);
  return rest;
}
