//===- Node.cpp - An ONNX node, as calls of ccv ---------------------------===//

#include "Node.h"
#include "ccv/Contract/Constraints.h"

#include <algorithm>
#include <cstring>
#include <numeric>

using namespace ccv;
using namespace ccv::ort;
using Shape = std::vector<int64_t>;
using Launch = std::function<OrtStatus *(CcvCall &)>;

static constexpr std::array varlenInputs = {
    &CcvCall::input,       &CcvCall::weight,       &CcvCall::offsets,
    &CcvCall::bias,        &CcvCall::initialState, &CcvCall::captureCount,
    &CcvCall::kernelDelta, &CcvCall::previousMask};
static constexpr std::array varlenOutputs = {
    &CcvCall::output, &CcvCall::finalState, &CcvCall::stateUpdate};

/// ONNX Runtime has checked that the size of a tensor does not overflow.
static int64_t multiply(const Shape &shape, size_t first = 0) {
  return std::accumulate(shape.begin() + first, shape.end(), uint64_t(1),
                         std::multiplies<uint64_t>());
}

static std::string spell(const Shape &shape) {
  std::string text;
  for (int64_t size : shape)
    text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

/// The engine refuses a rank of over 3.
static CcvArray view(const Tensor &tensor) {
  if (!tensor)
    return {};
  std::array<int64_t, 3> sizes = {};
  std::copy_n(tensor.shape.begin(), std::min(tensor.shape.size(), sizes.size()),
              sizes.begin());
  return ccvContiguous(tensor.data, tensor.type, tensor.shape.size(), sizes[0],
                       sizes[1], sizes[2]);
}

static CcvArray viewWeight(const Tensors &tensors) {
  CcvArray weight = view(tensors.inputs[Tensors::weight]);
  if (tensors.hasPackedWeight) {
    weight.strides[0] = 1;
    weight.strides[2] = weight.shape[0];
  }
  return weight;
}

static CcvCall startCall(const Node &node) {
  CcvCall call = CCV_CALL_INIT;
  call.op = CcvVarlenCausalConv;
  call.activation = node.activation.c_str();
  call.dilation = node.dilation;
  call.stateUpdateCapacity = node.capacity;
  call.groupSize = node.groupSize;
  call.deltaOffset = node.deltaOffset;
  return call;
}

/// A wild attribute is to be refused as itself, and not as a wild size.
static int64_t bound(int64_t size) {
  return std::clamp<int64_t>(size, 0, INT32_MAX);
}

static int64_t measureHistory(const Node &node, int64_t taps) {
  return bound(bound(taps - 1) * bound(node.dilation));
}

//===----------------------------------------------------------------------===//
// Packed sequences
//===----------------------------------------------------------------------===//

static void inferVarlenShapes(const Node &node, Tensors &tensors) {
  const Shape &input = tensors.inputs[0].shape;
  const Shape &state = tensors.inputs[4].shape;
  auto &[output, finalState, stateUpdate] = tensors.outputs;
  output.shape = input;
  finalState.shape = state;
  // The launch says what is wrong with inputs that do not agree. Until then,
  // their sizes must not decide how much is allocated.
  bool doAgree = input.size() == 2 && state.size() == 3 &&
                 state[0] == view(tensors.inputs[2]).shape[0] - 1 &&
                 input[1] == viewWeight(tensors).shape[0];
  stateUpdate.shape = doAgree ? Shape{state[0], node.capacity, input[1]}
                              : Shape{0, node.capacity, 0};
}

static OrtStatus *runVarlen(const Node &node, const Tensors &tensors,
                            const Launch &launch) {
  CcvCall call = startCall(node);
  for (size_t i = 0; i < varlenInputs.size(); ++i)
    call.*varlenInputs[i] = view(tensors.inputs[i]);
  for (size_t i = 0; i < varlenOutputs.size(); ++i)
    call.*varlenOutputs[i] = view(tensors.outputs[i]);
  call.weight = viewWeight(tensors);
  return launch(call);
}

//===----------------------------------------------------------------------===//
// A dense batch
//===----------------------------------------------------------------------===//

static OrtStatus *inferDenseShapes(const Host &host, const Node &node,
                                   Tensors &tensors) {
  const Shape &input = tensors.inputs[0].shape;
  const Shape &weight = tensors.inputs[Tensors::weight].shape;
  const Tensor &past = tensors.inputs[3];
  if (input.size() < 3 || (input.size() > 3 && !node.channelsLast))
    return host.refuse(std::string("C1: input: expected ") +
                       (node.channelsLast ? "[B, L, ...]" : "[B, C, L]") +
                       ", found " + spell(input));
  int64_t channels = node.channelsLast ? multiply(input, 2) : input[1];
  if (weight.size() != 3 || weight[0] != channels)
    return host.refuse("C2: weight: expected [" + std::to_string(channels) +
                       ", 1, K], found " + spell(weight));
  int64_t history = measureHistory(node, weight[2]);
  if (history > maxHistory)
    return host.refuse("dilation: expected (K - 1) * dilation of at most " +
                       std::to_string(maxHistory));

  Shape state = input;
  state[node.channelsLast ? 1 : 2] = history;
  if (past && past.shape != state)
    return host.refuse("C5: past_state: expected " + spell(state) + ", found " +
                       spell(past.shape));
  tensors.outputs[0].shape = input;
  tensors.outputs[1].shape = state;
  return nullptr;
}

/// Views an input, an output or a state as [B, C, time].
static CcvArray viewBatch(const Node &node, const Tensor &tensor) {
  if (!node.channelsLast)
    return view(tensor);
  int64_t length = tensor.shape[1], channels = multiply(tensor.shape, 2);
  return {tensor.data,
          tensor.type,
          3,
          {tensor.shape[0], channels, length},
          {length * channels, 1, channels}};
}

static OrtStatus *runDense(const Node &node, const Tensors &tensors,
                           const Launch &launch) {
  const Tensor &input = tensors.inputs[0], &past = tensors.inputs[3];
  const Tensor &present = tensors.outputs[1];
  int64_t elementSize = input.getElementSize();
  size_t stateBytes = present.data ? multiply(present.shape) * elementSize : 0;
  if (!past && stateBytes > 0)
    std::memset(present.data, 0, stateBytes);
  if (multiply(input.shape) == 0) {
    if (past && stateBytes > 0)
      std::memmove(present.data, past.data, stateBytes);
    return nullptr;
  }

  CcvArray x = viewBatch(node, input), y = viewBatch(node, tensors.outputs[0]);
  int64_t rows = x.shape[0], channels = x.shape[1], length = x.shape[2];
  // A batch with contiguous time has no [N, C] view, but each row of it has.
  bool goesByRow = !node.channelsLast && length > 1;
  int64_t rowsPerCall = goesByRow ? 1 : rows;
  for (int64_t row = 0; row < rows; row += rowsPerCall) {
    auto cutStates = [&](CcvArray batch) {
      if (batch.data)
        batch.data = static_cast<char *>(batch.data) +
                     (row * batch.strides[0] * elementSize);
      batch.shape[0] = rowsPerCall;
      return batch;
    };
    auto cutTokens = [&](const CcvArray &batch) {
      return CcvArray{cutStates(batch).data,
                      batch.type,
                      2,
                      {rowsPerCall * length, channels},
                      {goesByRow ? 1 : channels, goesByRow ? length : 1}};
    };
    CcvCall call = startCall(node);
    call.tokensPerSequence = length;
    call.input = cutTokens(x);
    call.output = cutTokens(y);
    call.weight = viewWeight(tensors);
    call.bias = view(tensors.inputs[2]);
    call.initialState = cutStates(viewBatch(node, past ? past : present));
    call.finalState = cutStates(viewBatch(node, present));
    CCV_ORT_TRY(launch(call));
  }
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Node
//===----------------------------------------------------------------------===//

std::vector<Node::Attribute> Node::listAttributes() const {
  if (op->isDense)
    return {{"dilation", &Node::dilation},
            {"channels_last", &Node::channelsLast}};
  return {{"dilation", &Node::dilation},
          {"state_update_capacity", &Node::capacity},
          {"group_size", &Node::groupSize},
          {"delta_offset", &Node::deltaOffset}};
}

OrtStatus *Node::inferShapes(const Host &host, Tensors &tensors) const {
  if (op->isDense)
    return inferDenseShapes(host, *this, tensors);
  inferVarlenShapes(*this, tensors);
  return nullptr;
}

OrtStatus *Node::run(const Tensors &tensors, const Launch &launch) const {
  return op->isDense ? runDense(*this, tensors, launch)
                     : runVarlen(*this, tensors, launch);
}

Tensors Node::makeExample(CcvType type, int64_t taps, int64_t length) const {
  // With one channel, every layout would be the same.
  int64_t channels = 2 * std::clamp<int64_t>(groupSize, 1, INT32_MAX / 2);
  int64_t history = measureHistory(*this, taps);
  Tensor weight = {type, {channels, 1, taps}}, bias = {type, {channels}};
  auto makeBatch = [&](int64_t samples) {
    return Tensor{type, channelsLast ? Shape{1, samples, channels}
                                     : Shape{1, channels, samples}};
  };
  if (op->isDense)
    return {{makeBatch(length), weight, bias, makeBatch(history)}};
  return {{{{type, {length, channels}},
            weight,
            {CcvI32, {2}},
            bias,
            makeBatch(history),
            {CcvI32, {1}},
            {type, {length, bound(deltaOffset) + 2, 2}},
            {type, {length, 1}}}}};
}
