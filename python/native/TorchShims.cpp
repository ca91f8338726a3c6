//===- TorchShims.cpp - PyTorch's stable C functions ----------------------===//

#include "TorchShims.h"

#include <algorithm>
#include <memory>
#include <optional>

#include <dlfcn.h>

using namespace ccv::python;

namespace {

/// Each that returns an error code returns 0 for a success.
struct Shims {
  int32_t (*wrap)(void *tensor, void *type, void **object);
  int32_t (*release)(void *tensor);
  int32_t (*emptyStrided)(int64_t rank, const int64_t *shape,
                          const int64_t *strides, int32_t type,
                          int32_t deviceType, int32_t device, void **tensor);
  int32_t (*cpu)(), (*f32)(), (*f16)(), (*bf16)();
};

} // namespace

static std::optional<Shims> shims;

void ccv::python::findTorchShims(void *library) {
  auto find = [&](auto &function, const char *name) {
    function = reinterpret_cast<std::decay_t<decltype(function)>>(
        dlsym(library, name));
    return function != nullptr;
  };
  if (Shims found = {};
      find(found.wrap, "torch_tensor_to_pyobject") &&
      find(found.release, "aoti_torch_delete_tensor_object") &&
      find(found.emptyStrided, "aoti_torch_empty_strided") &&
      find(found.cpu, "aoti_torch_device_type_cpu") &&
      find(found.f32, "aoti_torch_dtype_float32") &&
      find(found.f16, "aoti_torch_dtype_float16") &&
      find(found.bf16, "aoti_torch_dtype_bfloat16"))
    shims = found;
}

nb::object ccv::python::allocateWithTorchShims(CcvType type, Shape shape,
                                               Shape strides) {
  // A shim prints its error, so Python is left all that may not fit.
  constexpr double maxElements = 1 << 20;
  double count = 1;
  for (int64_t size : shape)
    count *= std::max<int64_t>(size, 1);
  if (!shims || type < CcvF32 || type > CcvBF16 || count > maxElements)
    return {};

  auto getType = type == CcvF32   ? shims->f32
                 : type == CcvF16 ? shims->f16
                                  : shims->bf16;
  void *tensor = nullptr;
  if (shims->emptyStrided(shape.size(), shape.begin(), strides.begin(),
                          getType(), shims->cpu(), /*device=*/-1, &tensor) != 0)
    return {};
  std::unique_ptr<void, decltype(Shims::release)> owner(tensor, shims->release);
  void *object = nullptr;
  if (shims->wrap(tensor, /*type=*/nullptr, &object) != 0)
    return {};
  return nb::steal(static_cast<PyObject *>(object));
}
