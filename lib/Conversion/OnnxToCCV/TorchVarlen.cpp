//===- TorchVarlen.cpp - Import torch.ccv.varlen_causal_conv --------------===//

#include "Constants.h"
#include "Node.h"
#include "Torch.h"
#include "ccv/Emit/Reshapes.h"
#include "ccv/Emit/Tiles.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <variant>

using namespace ccv;
using namespace mlir;
using llvm::Error;

/// The op's parameters, in the order of python/ccv/_ops.py. A model that was
/// exported before the later ones came has none for those.
static constexpr std::variant<Operand, AttrKind> parameters[] = {
    Operand::Input,
    Operand::Weight,
    Operand::Offsets,
    Operand::Bias,
    Operand::InitialState,
    Operand::CaptureCount,
    AttrKind::Activation,
    AttrKind::Dilation,
    AttrKind::CaptureCapacity,
    AttrKind::TokensPerSequence,
    Operand::InputGate,
    Operand::OutputGate,
    Operand::Residual,
    Operand::KernelDelta,
    Operand::PreviousMask,
    AttrKind::GroupSize,
    AttrKind::DeltaOffset,
    Operand::TapDelta};
static constexpr size_t lengthPlace = 9, fewestArguments = 17;

/// Returns the places of the node's operands or attributes.
template <typename Kind>
static SmallVector<std::pair<size_t, Kind>> findPlaces(const Node &node) {
  SmallVector<std::pair<size_t, Kind>> places;
  for (size_t place : llvm::seq(node.getOperands().size()))
    if (const Kind *kind = std::get_if<Kind>(&parameters[place]))
      places.emplace_back(place, *kind);
  return places;
}

static Error readAttributes(const Node &node, Attributes &attributes) {
  ValueRange arguments = node.getOperands();
  if (arguments.size() < fewestArguments ||
      arguments.size() > std::size(parameters))
    return explain("expected {0} operands, found {1}", std::size(parameters),
                   arguments.size());
  for (auto [place, attr] : findPlaces<AttrKind>(node)) {
    const AttrInfo &info = getInfo(attr);
    Attribute value = findTorchScalar(arguments[place]);
    auto text = dyn_cast_if_present<StringAttr>(value);
    auto integer = dyn_cast_if_present<IntegerAttr>(value);
    if (info.text && text)
      attributes.*info.text = text.str();
    else if (info.integer && integer && integer.getValue().isSignedIntN(64))
      attributes.*info.integer = integer.getValue().getSExtValue();
    else if (attr == AttrKind::TokensPerSequence)
      attributes.tokensPerSequence = ShapedType::kDynamic;
    else
      return explain("{0}: expected a constant {1}", info.name,
                     info.text ? "string" : "integer");
  }
  return Error::success();
}

/// PyTorch's op also takes weights of [C, K], and no state for zeros.
static Error readTypes(const Node &node, const Attributes &attributes,
                       PerOperand<ShapedType> &types) {
  for (auto [place, operand] : findPlaces<Operand>(node)) {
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
  if (Error error = readAttributes(node, attributes))
    return error;
  if (Error error = readTypes(node, attributes, types))
    return error;

  LocBuilder b(node.getLoc(), rewriter);
  PerOperand<Value> arrays;
  for (auto [place, operand] : findPlaces<Operand>(node))
    if (Value array = node.getInput(b, place, getRank(operand)))
      arrays[operand] = array;
  if (Sizes sizes = getSizes(b, *arrays[Operand::Weight]); sizes.size() == 2)
    arrays[Operand::Weight] = expand(b, *arrays[Operand::Weight], {{0}, {1, 2}},
                                     {sizes[0], b.getIndexAttr(1), sizes[1]});
  if (!arrays[Operand::InitialState])
    arrays[Operand::InitialState] = buildZeroState(b, node, arrays, attributes);

  addEmptyDestinations(b, arrays, attributes);
  StatefulOp op = createOp(b, OpKind::Varlen, arrays, attributes);
  node.replace(rewriter, completeResults(b, node, op));
  return Error::success();
}
