//===- Kernel.cpp - The kernel of one node --------------------------------===//
//
// A node is checked and compiled when its session is created. A run checks only
// what the model leaves open: the sizes and the offsets.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"
#include "ccv-c/Engine.h"
#include "ccv/Runtime/CacheFolder.h"

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <string_view>

using namespace ccv;
using namespace ccv::ort;

static constexpr std::array inputs = {
    &CcvCall::input,       &CcvCall::weight,       &CcvCall::offsets,
    &CcvCall::bias,        &CcvCall::initialState, &CcvCall::captureCount,
    &CcvCall::kernelDelta, &CcvCall::previousMask};
static constexpr std::array outputs = {&CcvCall::output, &CcvCall::finalState,
                                       &CcvCall::stateUpdate};

static bool isInteger(size_t input) {
  return inputs[input] == &CcvCall::offsets ||
         inputs[input] == &CcvCall::captureCount;
}

static Status *check(Api api, CcvStatus status, const char *message) {
  if (status == CcvSuccess)
    return nullptr;
  bool isInvalid = status == CcvInvalidValue || status == CcvInvalidType;
  return createStatus(api, isInvalid ? Error::InvalidArgument : Error::Fail,
                      message);
}

/// All sessions share one engine, which lasts as long as the process.
static Status *getEngine(Api api, CcvEngine *&result) {
  static std::mutex guard;
  static CcvEngine *engine;
  std::scoped_lock lock(guard);
  if (!engine) {
    std::string folder = getCacheFolder();
    CcvEngineOptions options = {sizeof(options)};
    options.cacheFolder = folder.c_str();
    CcvMessage message;
    CCV_ORT_TRY(
        check(api, ccvCreateEngine(&options, &engine, message), message));
  }
  result = engine;
  return nullptr;
}

/// Gives `array` its rank and sizes. A size that is not known is negative.
static Status *readShape(Api api, const TensorInfo *info, CcvArray &array) {
  size_t rank = 0;
  CCV_ORT_TRY(getRank(api, info, &rank));
  array.rank = static_cast<int32_t>(rank);
  return getShape(api, info, array.shape,
                  std::min(rank, std::size(array.shape)));
}

namespace {

/// Reads what a model says about a node.
struct Node {
  Status *read(const char *name, int64_t &value) const {
    return checkAttribute(getInteger(api, info, name, &value), name,
                          "an integer");
  }

  Status *read(const char *name, std::string &value) const {
    size_t size = 0;
    CCV_ORT_TRY(checkAttribute(getString(api, info, name, nullptr, &size), name,
                               "a string"));
    if (size == 0)
      return nullptr;
    value.resize(size);
    CCV_ORT_TRY(getString(api, info, name, value.data(), &size));
    value.pop_back();
    return nullptr;
  }

  /// Asking for an attribute fails both where it is absent, which leaves its
  /// default, and where it has another type. Only the text tells them apart.
  Status *checkAttribute(Status *status, const std::string &name,
                         const char *expected) const {
    if (!status)
      return nullptr;
    std::string_view text = getMessage(api, status);
    bool isAbsent = text.find("No attribute with name") != text.npos;
    releaseStatus(api, status);
    if (isAbsent)
      return nullptr;
    std::string message = "attribute: " + name + ": expected " + expected +
                          ", found another type";
    return createStatus(api, Error::InvalidArgument, message.c_str());
  }

  /// An operand is left out by an empty name, or by a list that ends before it.
  template <typename Count, typename GetName, size_t Size>
  Status *findPresent(Count count, GetName getName,
                      std::array<bool, Size> &isPresent) const {
    size_t listed = 0;
    CCV_ORT_TRY(count(api, info, &listed));
    for (size_t i = 0; i < std::min(listed, Size); ++i) {
      size_t sizeWithNull = 0;
      CCV_ORT_TRY(getName(api, info, i, nullptr, &sizeWithNull));
      isPresent[i] = sizeWithNull > 1;
    }
    return nullptr;
  }

  /// Gives `array` the type and shape of an input of the data's type.
  Status *describe(size_t input, CcvArray &array) const {
    TypeInfo *typeInfo = nullptr;
    CCV_ORT_TRY(getNodeInputType(api, info, input, &typeInfo));
    auto release = [&](TypeInfo *owned) { releaseTypeInfo(api, owned); };
    std::unique_ptr<TypeInfo, decltype(release)> owner(typeInfo, release);
    const TensorInfo *tensor = nullptr;
    CCV_ORT_TRY(asTensorInfo(api, typeInfo, &tensor));
    Type type = Type::Undefined;
    CCV_ORT_TRY(getElementType(api, tensor, &type));
    // The schema admits no other types.
    array.type = type == Type::F32   ? CcvF32
                 : type == Type::F16 ? CcvF16
                                     : CcvBF16;
    return readShape(api, tensor, array);
  }

  Api api;
  const KernelInfo *info;
};

class Kernel {
public:
  Status *initialize(const Node &node);
  Status *compute(Context *context) const;

private:
  Status *compile(const CcvArray &weight) const;
  CcvCall startCall() const;
  Status *view(const Value *value, CcvType elements, CcvArray &array) const;
  Status *allocateOutputs(Context *context, CcvCall &call) const;

  Api api = nullptr;
  CcvEngine *engine = nullptr;
  CcvType type = CcvAbsent;
  std::string activation = "none";
  int64_t dilation = 1, capacity = 0, groupSize = 1, deltaOffset = 0;
  std::array<bool, inputs.size()> hasInput = {};
  std::array<bool, outputs.size()> hasOutput = {};
};

} // namespace

Status *Kernel::initialize(const Node &node) {
  api = node.api;
  CCV_ORT_TRY(node.read("activation", activation));
  CCV_ORT_TRY(node.read("dilation", dilation));
  CCV_ORT_TRY(node.read("state_update_capacity", capacity));
  CCV_ORT_TRY(node.read("group_size", groupSize));
  CCV_ORT_TRY(node.read("delta_offset", deltaOffset));
  // The engine would take this for the default.
  if (groupSize == 0)
    return createStatus(api, Error::InvalidArgument,
                        "C12: group_size: expected at least 1, found 0");
  // The engine would take the text before a null for the whole.
  std::replace(activation.begin(), activation.end(), '\0', '?');
  CCV_ORT_TRY(node.findPresent(countNodeInputs, getNodeInputName, hasInput));
  CCV_ORT_TRY(node.findPresent(countNodeOutputs, getNodeOutputName, hasOutput));

  CcvArray weight = {};
  CCV_ORT_TRY(node.describe(/*input=*/1, weight));
  type = static_cast<CcvType>(weight.type);
  CCV_ORT_TRY(getEngine(api, engine));
  return compile(weight);
}

CcvCall Kernel::startCall() const {
  CcvCall call = CCV_CALL_INIT;
  call.op = CcvVarlenCausalConv;
  call.activation = activation.c_str();
  call.dilation = dilation;
  call.stateUpdateCapacity = capacity;
  call.groupSize = groupSize;
  call.deltaOffset = deltaOffset;
  return call;
}

/// A kernel serves any N, B and C, so this asks for one token of one group.
Status *Kernel::compile(const CcvArray &weight) const {
  bool knowsTaps = weight.rank == 3 && weight.shape[2] >= 1;
  int64_t taps = knowsTaps ? weight.shape[2] : (hasInput.back() ? 2 : 1);
  // A wild attribute is to be refused as itself, and not as a wild size.
  auto bound = [](int64_t size) {
    return std::clamp<int64_t>(size, 0, INT32_MAX);
  };
  auto shaped = [](CcvType elements, int32_t rank, int64_t size0,
                   int64_t size1 = 0, int64_t size2 = 0) {
    return ccvContiguous(nullptr, elements, rank, size0, size1, size2);
  };

  int64_t channels = std::max<int64_t>(bound(groupSize), 1);
  CcvCall call = startCall();
  call.input = call.output = shaped(type, 2, 1, channels);
  call.weight = shaped(type, 3, channels, 1, taps);
  call.offsets = shaped(CcvI32, 1, 2);
  call.bias = shaped(type, 1, channels);
  call.initialState = call.finalState =
      shaped(type, 3, 1, channels, bound(bound(taps - 1) * bound(dilation)));
  call.captureCount = shaped(CcvI32, 1, 1);
  call.stateUpdate = shaped(type, 3, 1, bound(capacity), channels);
  call.kernelDelta = shaped(type, 3, 1, bound(deltaOffset) + 2, 1);
  call.previousMask = shaped(type, 2, 1, 1);
  for (size_t i = 0; i < inputs.size(); ++i)
    if (!hasInput[i])
      call.*inputs[i] = {};
  for (size_t i = 0; i < outputs.size(); ++i)
    if (!hasOutput[i])
      call.*outputs[i] = {};

  CcvMessage message;
  if (knowsTaps)
    return check(api, ccvCompile(engine, &call, message), message);
  // The first run compiles. This makes the same checks, and generates no code.
  CcvTextSink discard = [](void *, const char *, size_t) {};
  return check(api,
               ccvPrintKernel(engine, &call, "ccv", discard, nullptr, message),
               message);
}

Status *Kernel::view(const Value *value, CcvType elements,
                     CcvArray &array) const {
  TensorInfo *info = nullptr;
  CCV_ORT_TRY(getTensorInfo(api, value, &info));
  Status *status = readShape(api, info, array);
  releaseTensorInfo(api, info);
  CCV_ORT_TRY(status);

  void *data = nullptr;
  CCV_ORT_TRY(getData(api, value, &data));
  array = ccvContiguous(data, elements, array.rank, array.shape[0],
                        array.shape[1], array.shape[2]);
  return nullptr;
}

Status *Kernel::allocateOutputs(Context *context, CcvCall &call) const {
  int64_t sequences = call.offsets.shape[0] - 1;
  int64_t channels = call.input.shape[1];
  // Inputs that do not agree get nothing, and the launch says what is wrong.
  if (call.input.rank != 2 || call.initialState.rank != 3 ||
      call.initialState.shape[0] != sequences ||
      call.weight.shape[0] != channels)
    return nullptr;

  std::array<CcvArray, outputs.size()> shapes = {
      call.input, call.initialState,
      ccvContiguous(nullptr, type, 3, sequences, capacity, channels)};
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!hasOutput[i])
      continue;
    CcvArray &array = call.*outputs[i] = shapes[i];
    Value *value = nullptr;
    CCV_ORT_TRY(getOutput(api, context, i, array.shape, array.rank, &value));
    CCV_ORT_TRY(getData(api, value, &array.data));
  }
  return nullptr;
}

Status *Kernel::compute(Context *context) const {
  CcvCall call = startCall();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!hasInput[i])
      continue;
    const Value *value = nullptr;
    CCV_ORT_TRY(getInput(api, context, i, &value));
    CCV_ORT_TRY(view(value, isInteger(i) ? CcvI32 : type, call.*inputs[i]));
  }
  CCV_ORT_TRY(allocateOutputs(context, call));

  struct Pool {
    Api api;
    Context *context;
    Status *status;
  } pool{api, context, nullptr};
  call.parallelContext = &pool;
  call.parallelFor = [](void *data, CcvTask task, void *closure,
                        int64_t count) {
    Pool &pool = *static_cast<Pool *>(data);
    std::pair job(task, closure);
    auto runItem = [](void *data, size_t item) {
      auto [task, closure] = *static_cast<std::pair<CcvTask, void *> *>(data);
      task(closure, static_cast<int64_t>(item));
    };
    // A later success must not hide a failure.
    if (!pool.status)
      pool.status = parallelFor(pool.api, pool.context, runItem, count,
                                /*batches=*/0, &job);
  };
  CcvMessage message;
  CcvStatus status = ccvLaunch(engine, &call, message);
  return pool.status ? pool.status : check(api, status, message);
}

CustomOp ort::getUntypedOp() {
  CustomOp op = {apiVersion};
  op.getName = [](Op) { return opName; };
  op.getProvider = [](Op) { return providerName; };
  op.countInputs = op.countOutputs = [](Op) { return size_t(0); };
  op.createKernel = [](Op, Api api, const KernelInfo *info,
                       void **result) -> Status * {
    auto kernel = std::make_unique<Kernel>();
    CCV_ORT_TRY(kernel->initialize({api, info}));
    *result = kernel.release();
    return nullptr;
  };
  op.destroyKernel = [](void *kernel) { delete static_cast<Kernel *>(kernel); };
  op.compute = [](void *kernel, Context *context) {
    return static_cast<const Kernel *>(kernel)->compute(context);
  };
  return op;
}

template <Type DataType>
CustomOp ort::getTypedOp() {
  CustomOp op = getUntypedOp();
  op.countInputs = [](Op) { return inputs.size(); };
  op.countOutputs = [](Op) { return outputs.size(); };
  op.getInputType = [](Op, size_t i) {
    return isInteger(i) ? Type::I32 : DataType;
  };
  op.getOutputType = [](Op, size_t) { return DataType; };
  op.isInputOptional = [](Op, size_t i) -> int {
    constexpr size_t captureCount = 5;
    return inputs[i] == &CcvCall::bias || i >= captureCount;
  };
  op.isOutputOptional = [](Op, size_t i) -> int {
    return outputs[i] == &CcvCall::stateUpdate;
  };
  op.getInputMemoryType = [](Op, size_t) { return 0; };
  return op;
}

template CustomOp ort::getTypedOp<Type::F32>();
template CustomOp ort::getTypedOp<Type::F16>();
template CustomOp ort::getTypedOp<Type::BF16>();
