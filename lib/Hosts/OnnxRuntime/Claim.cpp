//===- Claim.cpp - Which nodes the provider takes -------------------------===//
//
// A later ONNX Runtime may give an op another attribute, value or operand. A
// node is taken only if all of it is known, so no version needs to be refused.
//
//===----------------------------------------------------------------------===//

#include "Claim.h"

#include <algorithm>
#include <map>

using namespace ccv::ort;

/// Reads one of a node's lists.
template <typename Count, typename Get, typename Item>
static OrtStatus *readList(const OrtNode *source, Count count, Get get,
                           std::vector<const Item *> &items) {
  size_t size = 0;
  CCV_ORT_TRY(count(source, &size));
  items.resize(size);
  return get(source, items.data(), size);
}

/// The dense op's attributes that ccv takes only with their defaults.
static std::map<std::string, int64_t> listFixedAttributes() {
  return {{"input_channel_offset", 0},
          {"input_channels", 0},
          {"ndim", 1},
          {"state_channels_last", -1},
          {"state_length", 0},
          {"state_update_capacity", 0},
          {"state_window", 0}};
}

static OrtStatus *readActivation(const Host &host, const OrtOpAttr *attribute,
                                 Node &node) {
  std::string &text = node.activation;
  // This fails for want of room, and gives the size.
  size_t size = 0;
  host.api->ReleaseStatus(
      host.api->ReadOpAttr(attribute, ORT_OP_ATTR_STRING, nullptr, 0, &size));
  text.resize(size);
  CCV_ORT_TRY(host.api->ReadOpAttr(attribute, ORT_OP_ATTR_STRING, text.data(),
                                   text.size(), &size));
  // The engine would take the text before a null for the whole.
  std::replace(text.begin(), text.end(), '\0', '?');
  return nullptr;
}

static OrtStatus *readAttribute(const Host &host, const OrtOpAttr *attribute,
                                Node &node) {
  const char *spelling = nullptr;
  CCV_ORT_TRY(host.api->OpAttr_GetName(attribute, &spelling));
  std::string name = spelling;
  if (name == "activation")
    return readActivation(host, attribute, node);

  auto read = [&](int64_t &value) {
    size_t size = 0;
    return host.api->ReadOpAttr(attribute, ORT_OP_ATTR_INT, &value,
                                sizeof(value), &size);
  };
  for (auto [known, field] : node.listAttributes())
    if (name == known)
      return read(node.*field);

  std::map<std::string, int64_t> fixed = listFixedAttributes();
  if (!node.op->isDense || !fixed.count(name))
    return host.refuse(name + ": ccv does not know this attribute");
  int64_t value = 0;
  CCV_ORT_TRY(read(value));
  if (value != fixed[name])
    return host.refuse(name + ": expected " + std::to_string(fixed[name]) +
                       ", found " + std::to_string(value));
  return nullptr;
}

static OrtStatus *readAttributes(const Host &host, const OrtNode *source,
                                 Node &node) {
  std::vector<const OrtOpAttr *> attributes;
  CCV_ORT_TRY(readList(source, host.api->Node_GetNumAttributes,
                       host.api->Node_GetAttributes, attributes));
  for (const OrtOpAttr *attribute : attributes)
    CCV_ORT_TRY(readAttribute(host, attribute, node));
  // The engine would take this for the default.
  if (node.groupSize == 0)
    return host.refuse("C12: group_size: expected at least 1, found 0");
  if (node.channelsLast != 0 && node.channelsLast != 1)
    return host.refuse("channels_last: expected 0 or 1, found " +
                       std::to_string(node.channelsLast));
  return nullptr;
}

/// An operand that is left out is null, or past the end of the list.
static OrtStatus *fitOperands(const Host &host, size_t numKnown,
                              std::vector<const OrtValueInfo *> &operands) {
  for (size_t i = numKnown; i < operands.size(); ++i)
    if (operands[i])
      return host.refuse("it has an input or an output that ccv does not know");
  operands.resize(numKnown);
  return nullptr;
}

/// A size that the model leaves open is negative.
static OrtStatus *describe(const Host &host, const OrtValueInfo *value,
                           Tensor &tensor) {
  const OrtTypeInfo *typeInfo = nullptr;
  const OrtTensorTypeAndShapeInfo *info = nullptr;
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  size_t rank = 0;
  CCV_ORT_TRY(host.api->GetValueInfoTypeInfo(value, &typeInfo));
  CCV_ORT_TRY(host.api->CastTypeInfoToTensorInfo(typeInfo, &info));
  CCV_ORT_TRY(host.api->GetTensorElementType(info, &type));
  CCV_ORT_TRY(host.api->GetDimensionsCount(info, &rank));
  tensor = {toCcvType(type), std::vector<int64_t>(rank)};
  return host.api->GetDimensions(info, tensor.shape.data(), rank);
}

OrtStatus *ccv::ort::prepareNode(const Host &host, const Op &op,
                                 const OrtNode *source) {
  const OrtApi &api = *host.api;
  Node node = {&op};
  CCV_ORT_TRY(readAttributes(host, source, node));
  std::vector<const OrtValueInfo *> inputs, outputs;
  CCV_ORT_TRY(
      readList(source, api.Node_GetNumInputs, api.Node_GetInputs, inputs));
  CCV_ORT_TRY(
      readList(source, api.Node_GetNumOutputs, api.Node_GetOutputs, outputs));
  CCV_ORT_TRY(fitOperands(host, op.numInputs, inputs));
  CCV_ORT_TRY(fitOperands(host, op.numOutputs, outputs));
  if (!inputs[0] || !inputs[Tensors::weight] || !outputs[0] || !outputs[1])
    return host.refuse("it lacks an input or an output that ccv needs");

  Tensor weight;
  bool isConstant = false;
  CCV_ORT_TRY(describe(host, inputs[Tensors::weight], weight));
  CCV_ORT_TRY(api.ValueInfo_IsConstantInitializer(inputs[Tensors::weight],
                                                  &isConstant));
  bool knowsTaps = weight.shape.size() == 3 && weight.shape[2] >= 0;
  auto prepare = [&](CcvCall &call) {
    CcvMessage message;
    if (knowsTaps)
      return host.check(ccvCompile(host.engine, &call, message), message);
    // The first run compiles. This makes the same checks, and generates no
    // code.
    CcvTextSink discard = [](void *, const char *, size_t) {};
    return host.check(
        ccvPrintKernel(host.engine, &call, "ccv", discard, nullptr, message),
        message);
  };

  // With its channels first, one token is laid out unlike several.
  for (int64_t length : {1, 2}) {
    // Only K = 2 suits every mode.
    Tensors example =
        node.makeExample(weight.type, knowsTaps ? weight.shape[2] : 2, length);
    example.hasPackedWeight = isConstant;
    for (size_t i = 0; i < inputs.size(); ++i)
      if (!inputs[i])
        example.inputs[i] = {};
    for (size_t i = 0; i < outputs.size(); ++i)
      example.outputs[i].type = outputs[i] ? weight.type : CcvAbsent;
    CCV_ORT_TRY(node.inferShapes(host, example));
    CCV_ORT_TRY(node.run(example, prepare));
  }
  return nullptr;
}
