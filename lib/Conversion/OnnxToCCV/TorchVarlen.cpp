//===- TorchVarlen.cpp - Import torch.ccv.varlen_causal_conv --------------===//

#include "Constants.h"
#include "Node.h"
#include "Torch.h"
#include "ccv/Emit/Reshapes.h"
#include "ccv/Emit/Tiles.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;
using llvm::Error;

/// The places of the arguments in the schema of python/ccv/_custom_ops.py.
static constexpr std::pair<size_t, Operand> tensors[] = {
    {0, Operand::Input},        {1, Operand::Weight},
    {2, Operand::Offsets},      {3, Operand::Bias},
    {4, Operand::InitialState}, {5, Operand::CaptureCount},
    {10, Operand::InputGate},   {11, Operand::OutputGate},
    {12, Operand::Residual},    {13, Operand::KernelDelta},
    {14, Operand::PreviousMask}};
static constexpr std::pair<size_t, int64_t Attributes::*> integers[] = {
    {7, &Attributes::dilation},
    {8, &Attributes::captureCapacity},
    {15, &Attributes::groupSize},
    {16, &Attributes::deltaOffset}};
static constexpr size_t activationPlace = 6, lengthPlace = 9, numArguments = 17;

static Error readAttributes(ValueRange arguments, Attributes &attributes) {
  if (arguments.size() != numArguments)
    return explain("expected {0} operands, found {1}", numArguments,
                   arguments.size());
  auto readInteger = [&](size_t place) -> std::optional<int64_t> {
    auto number =
        dyn_cast_if_present<IntegerAttr>(findTorchScalar(arguments[place]));
    return number ? number.getValue().trySExtValue() : std::nullopt;
  };
  auto activation = dyn_cast_if_present<StringAttr>(
      findTorchScalar(arguments[activationPlace]));
  if (!activation)
    return explain("activation: expected a constant string");
  attributes.activation = activation.str();
  for (auto [place, field] : integers) {
    std::optional<int64_t> number = readInteger(place);
    if (!number)
      return explain("operand {0}: expected a constant integer", place);
    attributes.*field = *number;
  }
  attributes.tokensPerSequence =
      readInteger(lengthPlace).value_or(ShapedType::kDynamic);
  return Error::success();
}

/// PyTorch's op also takes weights of [C, K], and no state for zeros.
static Error readTypes(const Node &node, const Attributes &attributes,
                       PerOperand<ShapedType> &types) {
  for (auto [place, operand] : tensors) {
    Type given = node.getOperands()[place].getType();
    if (!convertTorchType(given))
      return explain("{0}: expected a tensor, found {1}", getName(operand),
                     given);
    if (RankedTensorType type = node.getInputType(place, getRank(operand)))
      types[operand] = type;
  }
  std::optional<ShapedType> &input = types[Operand::Input],
                            &weight = types[Operand::Weight];
  if (!input || !weight)
    return explain("expected an input and a weight");
  if (weight->getRank() == 2)
    weight = weight->clone({weight->getDimSize(0), 1, weight->getDimSize(1)});
  if (!types[Operand::InitialState])
    types[Operand::InitialState] =
        input->clone(SmallVector<int64_t>(3, ShapedType::kDynamic));
  types[Operand::Output] = input;
  types[Operand::FinalState] = types[Operand::InitialState];
  if (Error error = checkTypes(OpKind::Varlen, attributes, types))
    return error;
  return node.checkOutputs({*input, *types[Operand::FinalState]});
}

static Value buildZeroState(LocBuilder &b, const Node &node,
                            const PerOperand<Value> &arrays,
                            const Attributes &attributes) {
  Value input = *arrays[Operand::Input];
  Index sequences = 0, length = attributes.tokensPerSequence;
  if (ShapedType::isDynamic(attributes.tokensPerSequence))
    length =
        max(Index(b, buildFromTorchInt(b, node.getOperands()[lengthPlace])), 1);
  if (std::optional<Value> offsets = arrays[Operand::Offsets])
    sequences = getSize(b, *offsets, 0) - 1;
  else
    sequences = getSize(b, input, 0) / length;
  Index history =
      (getSize(b, *arrays[Operand::Weight], 2) - 1) * attributes.dilation;
  Sizes sizes = {sequences.getFoldResult(b), getSizes(b, input)[1],
                 history.getFoldResult(b)};
  return buildZeroFill(
      b, tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(input)));
}

Error ccv::importTorchVarlen(const Node &node, PatternRewriter &rewriter) {
  Attributes attributes;
  PerOperand<ShapedType> types;
  if (Error error = readAttributes(node.getOperands(), attributes))
    return error;
  if (Error error = readTypes(node, attributes, types))
    return error;

  LocBuilder b(node.getLoc(), rewriter);
  PerOperand<Value> arrays;
  for (auto [place, operand] : tensors)
    if (Value array = node.getInput(b, place, getRank(operand)))
      arrays[operand] = array;
  if (Sizes sizes = getSizes(b, *arrays[Operand::Weight]); sizes.size() == 2)
    arrays[Operand::Weight] = expand(b, *arrays[Operand::Weight], {{0}, {1, 2}},
                                     {sizes[0], b.getIndexAttr(1), sizes[1]});
  if (!arrays[Operand::InitialState])
    arrays[Operand::InitialState] = buildZeroState(b, node, arrays, attributes);

  Sizes tokens = getSizes(b, *arrays[Operand::Input]);
  Sizes states = getSizes(b, *arrays[Operand::InitialState]);
  auto buildEmpty = [&](const Sizes &sizes) -> Value {
    return tensor::EmptyOp::create(b, sizes,
                                   types[Operand::Input]->getElementType());
  };
  arrays[Operand::Output] = buildEmpty(tokens);
  arrays[Operand::FinalState] = buildEmpty(states);
  if (arrays[Operand::CaptureCount])
    arrays[Operand::StateUpdate] = buildEmpty(
        {states[0], b.getIndexAttr(attributes.captureCapacity), tokens[1]});
  StatefulOp op = createOp(b, OpKind::Varlen, arrays, attributes);
  node.replace(rewriter, completeResults(b, node, op));
  return Error::success();
}
