//===- Kernel.cpp - The kernel of one node --------------------------------===//

#include "Kernel.h"

#include <algorithm>
#include <cstring>
#include <memory>

using namespace ccv::ort;

namespace {

struct Kernel : OrtKernelImpl {
  void readAttributes(const OrtKernelInfo *info);
  OrtStatus *packWeight(const OrtValue *value);
  OrtStatus *compute(OrtKernelContext *context) const;

  OrtStatus *view(const OrtValue *value, Tensor &tensor) const;
  OrtStatus *launch(OrtKernelContext *context, CcvCall &call) const;

  Host host;
  Node node;
  /// A constant weight, with a row for each tap.
  std::vector<char> packedWeight;
};

} // namespace

/// ONNX Runtime has checked their types, so one that cannot be read is absent.
void Kernel::readAttributes(const OrtKernelInfo *info) {
  const OrtApi &api = *host.api;
  for (auto [name, field] : node.listAttributes())
    api.ReleaseStatus(
        api.KernelInfoGetAttribute_int64(info, name, &(node.*field)));
  std::array<char, 16> text = {"none"};
  size_t size = text.size();
  api.ReleaseStatus(api.KernelInfoGetAttribute_string(info, "activation",
                                                      text.data(), &size));
  node.activation = text.data();
}

OrtStatus *Kernel::view(const OrtValue *value, Tensor &tensor) const {
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  const int64_t *shape = nullptr;
  size_t rank = 0;
  CCV_ORT_TRY(host.api->GetTensorElementTypeAndShapeDataReference(
      value, &type, &shape, &rank));
  tensor.type = toCcvType(type);
  tensor.shape.assign(shape, shape + rank);
  const void *data = nullptr;
  CCV_ORT_TRY(host.api->GetTensorData(value, &data));
  tensor.data = const_cast<void *>(data);
  return nullptr;
}

OrtStatus *Kernel::packWeight(const OrtValue *value) {
  Tensor weight;
  CCV_ORT_TRY(view(value, weight));
  // A run says what is wrong with any other.
  if (weight.shape.size() != 3 || weight.shape[1] != 1)
    return nullptr;
  size_t channels = weight.shape[0], taps = weight.shape[2];
  size_t size = weight.getElementSize();
  packedWeight.resize(channels * taps * size);
  const char *from = static_cast<const char *>(weight.data);
  for (size_t i = 0; i < channels * taps; ++i)
    std::memcpy(&packedWeight[((i % taps * channels) + (i / taps)) * size],
                from + (i * size), size);
  return nullptr;
}

/// Runs `call` on the session's threads.
OrtStatus *Kernel::launch(OrtKernelContext *context, CcvCall &call) const {
  struct Pool {
    const OrtApi *api;
    OrtKernelContext *context;
    OrtStatus *status;
  } pool{host.api, context, nullptr};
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
      pool.status = pool.api->KernelContext_ParallelFor(
          pool.context, runItem, count, /*num_batch=*/0, &job);
  };
  CcvMessage message;
  CcvStatus status = ccvLaunch(host.engine, &call, message);
  return pool.status ? pool.status : host.check(status, message);
}

OrtStatus *Kernel::compute(OrtKernelContext *context) const {
  const OrtApi &api = *host.api;
  size_t numInputs = 0, numOutputs = 0;
  CCV_ORT_TRY(api.KernelContext_GetInputCount(context, &numInputs));
  CCV_ORT_TRY(api.KernelContext_GetOutputCount(context, &numOutputs));

  Tensors tensors;
  for (size_t i = 0; i < std::min(numInputs, node.op->numInputs); ++i) {
    const OrtValue *value = nullptr;
    CCV_ORT_TRY(api.KernelContext_GetInput(context, i, &value));
    if (value)
      CCV_ORT_TRY(view(value, tensors.inputs[i]));
  }
  tensors.hasPackedWeight = !packedWeight.empty();
  if (tensors.hasPackedWeight)
    tensors.inputs[Tensors::weight].data =
        const_cast<char *>(packedWeight.data());

  CCV_ORT_TRY(node.inferShapes(host, tensors));
  for (size_t i = 0; i < std::min(numOutputs, node.op->numOutputs); ++i) {
    Tensor &output = tensors.outputs[i];
    OrtValue *value = nullptr;
    CCV_ORT_TRY(api.KernelContext_GetOutput(context, i, output.shape.data(),
                                            output.shape.size(), &value));
    if (value)
      CCV_ORT_TRY(view(value, output));
  }
  return node.run(tensors,
                  [&](CcvCall &call) { return launch(context, call); });
}

OrtKernelImpl *ccv::ort::createKernel(const Host &host, const Op &op,
                                      const OrtKernelInfo *info) {
  auto kernel = std::make_unique<Kernel>(Kernel{{apiVersion}, host, {&op}});
  kernel->readAttributes(info);
  kernel->Compute = [](OrtKernelImpl *self,
                       OrtKernelContext *context) noexcept {
    auto &kernel = *static_cast<const Kernel *>(self);
    return kernel.host.guard([&] { return kernel.compute(context); });
  };
  kernel->PrePackWeight =
      [](OrtKernelImpl *self, const OrtValue *value, int input, OrtAllocator *,
         OrtSharedPrePackedWeightCache *, bool *isPacked) noexcept {
        // A weight is small, so ONNX Runtime may as well keep it for its shape.
        *isPacked = false;
        auto &kernel = *static_cast<Kernel *>(self);
        return kernel.host.guard([&] {
          return input == Tensors::weight ? kernel.packWeight(value) : nullptr;
        });
      };
  kernel->Release = [](OrtKernelImpl *self) noexcept {
    delete static_cast<Kernel *>(self);
  };
  return kernel.release();
}
