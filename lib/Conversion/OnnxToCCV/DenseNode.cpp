//===- DenseNode.cpp - What a CausalConvWithState asks for ----------------===//

#include "DenseNode.h"
#include "ccv/Contract/Constraints.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace ccv;
using namespace mlir;
using llvm::Error;

static constexpr int64_t dynamic = ShapedType::kDynamic;
static constexpr int64_t maxWindow = 8;

static int64_t multiply(ArrayRef<int64_t> sizes) {
  int64_t product = 1;
  for (int64_t size : sizes) {
    if (size == dynamic)
      return dynamic;
    product = llvm::checkedMul(product, size).value_or(INT64_MAX);
  }
  return product;
}

/// Returns the [B, C, time] that an input or a state stands for.
static std::array<int64_t, 3> normalize(ArrayRef<int64_t> shape,
                                        bool channelsLast) {
  if (channelsLast)
    return {shape[0], multiply(shape.drop_front(2)), shape[1]};
  return {shape[0], shape[1], shape[2]};
}

namespace {

/// An integer attribute, and the values that it may have.
struct Option {
  StringLiteral name;
  int64_t value;
  int64_t least;
  int64_t most;
  const int64_t byDefault = value;

  bool isSet() const { return value != byDefault; }
};

class DenseReader : public DenseNode {
public:
  explicit DenseReader(const Node &node) : node(node) {}

  Error check() {
    if (Error error = readAttributes())
      return error;
    if (Error error = checkRanks())
      return error;
    if (Error error = checkExtended())
      return error;
    if (Error error = checkChannelSlice())
      return error;
    if (Error error = checkPastState())
      return error;
    if (Error error = checkConvolution())
      return error;
    return checkOutputs();
  }

private:
  Error readAttributes() {
    std::array options = {&layout, &offset,   &count, &stateLayout,
                          &length, &capacity, &slots};
    SmallVector<StringRef> names = {"activation", "dilation", "ndim"};
    for (const Option *option : options)
      names.push_back(option->name);
    if (Error error = node.checkSchema(NumInputs, NumOutputs, names))
      return error;
    for (Option *option : options)
      if (Error error = read(*option))
        return error;
    if (Error error = node.read("activation", attributes.activation))
      return error;
    if (Error error = node.read("dilation", attributes.dilation))
      return error;
    int64_t axes = 1;
    if (Error error = node.read("ndim", axes))
      return error;
    if (axes != 1)
      return explain("ndim: expected one spatial axis, found {0}", axes);

    channelsLast = layout.value == 1;
    stateChannelsLast =
        stateLayout.isSet() ? stateLayout.value == 1 : channelsLast;
    firstChannel = offset.value;
    numChannels = count.value;
    window = slots.value;
    if (!node.hasOutput(StateUpdate))
      return Error::success();
    if (!capacity.isSet())
      return explain("state_update: expected no such result, since "
                     "state_update_capacity is 0");
    attributes.captureCapacity = capacity.value;
    return Error::success();
  }

  Error read(Option &option) const {
    if (Error error = node.read(option.name, option.value))
      return error;
    if (option.value < option.least || option.value > option.most)
      return explain("{0}: expected {1} {2} {3}, found {4}", option.name,
                     option.least,
                     option.most == option.least + 1 ? "or" : "to", option.most,
                     option.value);
    return Error::success();
  }

  Error checkRanks() {
    auto input =
        dyn_cast_if_present<RankedTensorType>(node.getInputType(Input));
    if (!node.getInputType(Input) || (channelsLast && !input))
      return explain("input: expected a tensor of known rank");
    if (input && channelsLast)
      rank = std::max(input.getRank(), rank);
    if (input && input.getRank() != rank)
      return explain("input: expected rank {0}, found {1}", rank, input);
    if (RankedTensorType past = getPastType();
        past && past.getRank() != getStateRank())
      return explain(
          "past_state: expected rank {0} with state_window = {1}, found {2}",
          getStateRank(), window, past);
    return Error::success();
  }

  Error checkExtended() const {
    for (const Option &option :
         {offset, count, stateLayout, length, capacity}) {
      if (!option.isSet())
        continue;
      if (!channelsLast)
        return explain("{0}: expected channels_last = 1, found 0", option.name);
      if (rank != 3)
        return explain("{0}: expected an input of rank 3, found {1}",
                       option.name, rank);
      if (slots.isSet())
        return explain("{0}: expected state_window = 0, found {1}", option.name,
                       window);
    }
    return Error::success();
  }

  Error checkChannelSlice() const {
    // A count of 0 means the whole width, and not the rest of it.
    if (offset.isSet() && !count.isSet())
      return explain(
          "input_channel_offset: expected 0 without input_channels, found {0}",
          firstChannel);
    if (!count.isSet())
      return Error::success();
    if (int64_t width = node.getInputType(Input, rank).getDimSize(2);
        width != dynamic && firstChannel + numChannels > width)
      return explain("input_channel_offset + input_channels: expected at most "
                     "the input's {0} channels, found {1} + {2}",
                     width, firstChannel, numChannels);
    if (RankedTensorType weight = node.getInputType(Weight, 3);
        weight && weight.getRank() == 3 && !weight.isDynamicDim(0) &&
        weight.getDimSize(0) != numChannels)
      return explain(
          "input_channels: expected the weight's {0} channels, found {1}",
          weight.getDimSize(0), numChannels);
    return Error::success();
  }

  /// The convolution's constraints would not say which attribute shaped it.
  Error checkPastState() const {
    RankedTensorType past = getPastType();
    SmallVector<std::string> causes;
    for (const Option &option : {count, stateLayout, length, slots})
      if (option.isSet())
        causes.push_back(llvm::formatv("{0} = {1}", option.name, option.value));
    RankedTensorType expected =
        getStateType(length.isSet() ? length.value : dynamic);
    if (past && !causes.empty() &&
        failed(verifyCompatibleShape(expected, past)))
      return explain("past_state: expected {0} with {1}, found {2}", expected,
                     llvm::join(causes, " and "), past);
    return Error::success();
  }

  Error checkConvolution() {
    RankedTensorType output = getOutputType();
    auto [sequences, channels, numTokens] =
        normalize(output.getShape(), channelsLast);
    PerOperand<ShapedType> types;
    types[Operand::Input] = types[Operand::Output] =
        output.clone({multiply({sequences, numTokens}), channels});
    types[Operand::Offsets] = output.clone(
        sequences == dynamic ? dynamic : std::min(sequences, INT64_MAX - 1) + 1,
        IntegerType::get(output.getContext(), 32));
    RankedTensorType past = getPastType();
    if (!past)
      past = getStateType(dynamic);
    std::array<int64_t, 3> state =
        normalize(past.getShape().take_back(rank), stateChannelsLast);
    if (length.isSet())
      state[2] = dynamic;
    types[Operand::InitialState] = types[Operand::FinalState] =
        past.clone(state);
    if (RankedTensorType weight = node.getInputType(Weight, 3))
      types[Operand::Weight] = weight;
    if (RankedTensorType bias = node.getInputType(Bias, 1))
      types[Operand::Bias] = bias;
    // The capture has no operand of the node's to check.
    Attributes withoutCapture = attributes;
    withoutCapture.captureCapacity = 0;
    if (Error error = checkTypes(OpKind::Varlen, withoutCapture, types))
      return error;

    history = (types[Operand::Weight]->getDimSize(2) - 1) * attributes.dilation;
    stateLength = length.isSet() ? length.value : history;
    if (stateLength < history)
      return explain(
          "state_length: expected at least (K - 1) * dilation = {0}, found {1}",
          history, stateLength);
    if (countSamples() > maxHistory)
      return explain("state_window: expected (K - 1) * dilation + state_window "
                     "- 1 of at most {0}, found {1}",
                     maxHistory, countSamples());
    return Error::success();
  }

  Error checkOutputs() const {
    RankedTensorType output = getOutputType();
    auto [sequences, channels, numTokens] =
        normalize(output.getShape(), channelsLast);
    if (Error error = node.checkOutputs(
            {output, getStateType(stateLength),
             output.clone({sequences, capacity.value, channels})}))
      return error;
    // It may know sizes that the input leaves open.
    if (RankedTensorType past = getPastType())
      return node.checkOutputs({output, past});
    return Error::success();
  }

  RankedTensorType getOutputType() const {
    RankedTensorType input = node.getInputType(Input, rank);
    if (!count.isSet())
      return input;
    return input.clone({input.getDimSize(0), input.getDimSize(1), numChannels});
  }

  RankedTensorType getPastType() const {
    return node.getInputType(PastState, getStateRank());
  }

  RankedTensorType getStateType(int64_t samples) const {
    RankedTensorType output = getOutputType();
    SmallVector<int64_t> shape(output.getShape());
    shape[channelsLast ? 1 : 2] = samples;
    if (stateChannelsLast != channelsLast)
      std::swap(shape[1], shape[2]);
    if (slots.isSet())
      shape.insert(shape.begin(), window);
    return output.clone(shape);
  }

  const Node &node;
  Option layout = {"channels_last", 0, 0, 1};
  Option offset = {"input_channel_offset", 0, 0, INT32_MAX};
  Option count = {"input_channels", 0, 0, INT32_MAX};
  Option stateLayout = {"state_channels_last", -1, -1, 1};
  Option length = {"state_length", 0, 0, maxHistory};
  Option capacity = {"state_update_capacity", 0, 0,
                     getMaxCapacity(OpKind::Varlen)};
  Option slots = {"state_window", 0, 0, maxWindow};
};

} // namespace

llvm::Expected<DenseNode> DenseNode::read(const Node &node) {
  DenseReader reader(node);
  if (Error error = reader.check())
    return error;
  return static_cast<const DenseNode &>(reader);
}
