//===- Varlen.cpp - Import VarlenCausalConvWithState ----------------------===//

#include "Node.h"
#include "ccv/Emit/Tiles.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace ccv;
using namespace mlir;
using llvm::Error;

/// The node's inputs in order, with their ranks.
static constexpr std::pair<Operand, int64_t> inputs[] = {
    {Operand::Input, 2},        {Operand::Weight, 3},
    {Operand::Offsets, 1},      {Operand::Bias, 1},
    {Operand::InitialState, 3}, {Operand::CaptureCount, 1},
    {Operand::KernelDelta, 3},  {Operand::PreviousMask, 2}};

static Error readAttributes(const Node &node, Attributes &attributes) {
  // The node has those of the op, under the same names.
  SmallVector<StringRef> names;
  for (AttrKind attr : allAttrKinds)
    if (isSpecialized(OpKind::Varlen, attr))
      names.push_back(getName(attr));
  if (Error error = node.checkSchema(std::size(inputs), 3, names))
    return error;
  for (StringRef name : names) {
    const AttrInfo &info = getInfo(*findAttrKind(name));
    if (Error error = info.integer ? node.read(name, attributes.*info.integer)
                                   : node.read(name, attributes.*info.text))
      return error;
  }
  return Error::success();
}

Error ccv::importVarlen(const Node &node, PatternRewriter &rewriter) {
  Attributes attributes;
  if (Error error = readAttributes(node, attributes))
    return error;

  PerOperand<ShapedType> types;
  for (auto [index, input] : llvm::enumerate(inputs))
    if (RankedTensorType type = node.getInputType(index, input.second))
      types[input.first] = type;
  types[Operand::Output] = types[Operand::Input];
  types[Operand::FinalState] = types[Operand::InitialState];
  if (Error error = checkTypes(OpKind::Varlen, attributes, types))
    return error;
  ShapedType tokens = *types[Operand::Input];
  ShapedType states = *types[Operand::InitialState];
  if (Error error = node.checkOutputs(
          {tokens, states,
           tokens.clone({states.getDimSize(0), attributes.captureCapacity,
                         tokens.getDimSize(1)})}))
    return error;

  LocBuilder b(node.getLoc(), rewriter);
  SmallVector<Value> values;
  for (auto [index, input] : llvm::enumerate(inputs))
    values.push_back(node.getInput(b, index, input.second));
  auto op = VarlenCausalConvOp::createWithEmptyDestinations(
      b, b.getLoc(), values[0], values[1], values[2], values[3], values[4],
      values[5], attributes, values[6], values[7]);
  node.copyScheduleTo(op);
  node.replace(rewriter, completeResults(b, node, op));
  return Error::success();
}

SmallVector<Value> ccv::completeResults(LocBuilder &b, const Node &node,
                                        StatefulOp op) {
  SmallVector<Value> results = op->getResults();
  // With no capacity, the capture has no elements to compute.
  if (results.size() == 2 && node.hasOutput(2)) {
    SmallVector<OpFoldResult> sizes = {
        getSize(b, op.getArray(Operand::InitialState), 0).getFoldResult(b),
        b.getIndexAttr(0),
        getSize(b, op.getArray(Operand::Input), 1).getFoldResult(b)};
    results.push_back(tensor::EmptyOp::create(b, sizes, op.getDataType()));
  }
  return results;
}
