//===- DenseNode.cpp - What a CausalConvWithState asks for ----------------===//

#include "DenseNode.h"

#include "llvm/Support/CheckedArithmetic.h"

using namespace ccv;
using namespace mlir;
using llvm::Error;

static constexpr int64_t dynamic = ShapedType::kDynamic;

static int64_t multiply(ArrayRef<int64_t> sizes) {
  int64_t product = 1;
  for (int64_t size : sizes) {
    if (size == dynamic)
      return dynamic;
    product = llvm::checkedMul(product, size).value_or(INT64_MAX);
  }
  return product;
}

namespace {

class DenseReader : public DenseNode {
public:
  explicit DenseReader(const Node &node) : node(node) {}

  Error check() {
    if (Error error = readAttributes())
      return error;
    if (Error error = checkRanks())
      return error;
    return checkShapes();
  }

private:
  Error readAttributes() {
    int64_t axes = 1;
    // ONNX Runtime's extensions, and the values that turn them off.
    constexpr std::pair<StringLiteral, int64_t> extensions[] = {
        {"input_channel_offset", 0},  {"input_channels", 0},
        {"state_channels_last", -1},  {"state_length", 0},
        {"state_update_capacity", 0}, {"state_window", 0}};
    SmallVector<StringRef> names = {"activation", "channels_last", "dilation",
                                    "ndim"};
    llvm::append_range(names, llvm::make_first_range(extensions));
    if (Error error = node.checkSchema(NumInputs, 3, names))
      return error;
    for (auto [name, off] : extensions)
      if (Error error = node.checkDefault(name, off))
        return error;
    if (node.hasOutput(2))
      return explain("state_update: expected no such result at capacity 0");
    if (Error error = node.read("activation", attributes.activation))
      return error;
    if (Error error = node.read("channels_last", channelsLast))
      return error;
    if (Error error = node.read("dilation", attributes.dilation))
      return error;
    if (Error error = node.read("ndim", axes))
      return error;
    if (axes != 1)
      return explain("ndim: expected one spatial axis, found {0}", axes);
    if (channelsLast != 0 && channelsLast != 1)
      return explain("channels_last: expected 0 or 1, found {0}", channelsLast);
    return Error::success();
  }

  Error checkRanks() {
    auto input =
        dyn_cast_if_present<RankedTensorType>(node.getInputType(Input));
    if (!node.getInputType(Input) || (channelsLast && !input))
      return explain("input: expected a tensor of known rank");
    if (input && channelsLast)
      rank = std::max(input.getRank(), rank);
    for (auto [index, name] : {std::pair(Input, "input"), //
                               std::pair(PastState, "past_state")})
      if (RankedTensorType type = node.getInputType(index, rank);
          type && type.getRank() != rank)
        return explain("{0}: expected rank {1}, found {2}", name, rank, type);
    return Error::success();
  }

  /// Returns the [B, C, time] that an input or a state stands for.
  std::array<int64_t, 3> normalize(ArrayRef<int64_t> shape) const {
    if (channelsLast)
      return {shape[0], multiply(shape.drop_front(2)), shape[1]};
    return {shape[0], shape[1], shape[2]};
  }

  Error checkShapes() {
    RankedTensorType input = node.getInputType(Input, rank);
    RankedTensorType past = node.getInputType(PastState, rank);
    auto [sequences, channels, length] = normalize(input.getShape());
    PerOperand<ShapedType> types;
    types[Operand::Input] = types[Operand::Output] =
        input.clone({multiply({sequences, length}), channels});
    types[Operand::Offsets] = input.clone(
        sequences == dynamic ? dynamic : std::min(sequences, INT64_MAX - 1) + 1,
        IntegerType::get(input.getContext(), 32));
    types[Operand::InitialState] = types[Operand::FinalState] =
        past ? past.clone(normalize(past.getShape()))
             : input.clone({sequences, channels, dynamic});
    if (RankedTensorType weight = node.getInputType(Weight, 3))
      types[Operand::Weight] = weight;
    if (RankedTensorType bias = node.getInputType(Bias, 1))
      types[Operand::Bias] = bias;
    if (Error error = checkTypes(OpKind::Varlen, attributes, types))
      return error;

    history = (types[Operand::Weight]->getDimSize(2) - 1) * attributes.dilation;
    SmallVector<int64_t> state(input.getShape());
    state[channelsLast ? 1 : 2] = history;
    if (!channelsLast && past)
      return node.checkOutputs({input, past});
    return node.checkOutputs({input, input.clone(state)});
  }

  const Node &node;
};

} // namespace

llvm::Expected<DenseNode> DenseNode::read(const Node &node) {
  DenseReader reader(node);
  if (Error error = reader.check())
    return error;
  return static_cast<const DenseNode &>(reader);
}
