//===- GPU.cpp - Streams and memory, for any library's arrays -------------===//

#include "GPU.h"
#include "Engines.h"
#include "ccv/Runtime/CUDA/Driver.h"

#include <algorithm>
#include <map>
#include <memory>

using namespace ccv;
using namespace ccv::python;
using cuda::getDriver;

template <typename Action>
static Status onDevice(int device, Action action) {
  cuda::PrimaryContext context;
  CCV_TRY(context.retain(device));
  return cuda::inContext(context.get(), action);
}

void CallStream::addOperand(std::optional<void *> current) {
  if (!stream)
    stream = current.value_or(nullptr);
  isSharedByAll &= current == stream;
}

void CallStream::finish(int device) const {
  if (!isSharedByAll)
    waitForStream(device, get());
}

void python::waitForStream(int device, void *stream) {
  Status status = Status::success();
  callWithoutGIL([&](char *) {
    status = onDevice(device, [&] {
      return getDriver().cuStreamSynchronize(static_cast<cuda::Stream>(stream));
    });
    return CcvSuccess;
  });
  raiseOnFailure(status);
}

void *python::getSharedZeros(int device) {
  // The GIL guards this. A graph may read the zeros until the process ends.
  static auto &byDevice =
      *new std::map<int, std::pair<cuda::PrimaryContext, cuda::Pointer>>();
  auto &[context, address] = byDevice[device];
  // Unlike an allocation, a module needs no fill, and may load during a
  // capture.
  auto load = [&, &address = address] {
    std::string code = ".version 7.0\n.target sm_80\n.address_size 64\n"
                       ".visible .global .align 256 .b8 ccv_zeros[" +
                       std::to_string(numSharedZeros) + "];\n";
    cuda::Module module = nullptr;
    CCV_TRY(getDriver().cuModuleLoadDataEx(&module, code.c_str(), 0, nullptr,
                                           nullptr));
    return getDriver().cuModuleGetGlobal(&address, nullptr, module,
                                         "ccv_zeros");
  };
  if (!context.get())
    raiseOnFailure(context.retain(device));
  if (!address)
    raiseOnFailure(cuda::inContext(context.get(), load));
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void *>(address);
}

namespace {

struct Allocation {
  ~Allocation() {
    // There is no one to tell, and an exiting process may have no driver left.
    if (address)
      (void)onDevice(device, [&] { return getDriver().cuMemFree(address); });
  }

  int device = 0;
  cuda::Pointer address = 0;
};

} // namespace

nb::object python::allocateOnGPU(const Array &like, Shape shape,
                                 bool isTransposed) {
  std::vector<size_t> sizes(shape.begin(), shape.end());
  size_t bytes = like.dlpackType.bits / 8;
  for (size_t size : sizes)
    if (__builtin_mul_overflow(bytes, std::max<size_t>(size, 1), &bytes))
      throw std::bad_alloc();

  auto allocation = std::make_unique<Allocation>();
  allocation->device = like.device;
  raiseOnFailure(onDevice(like.device, [&] {
    return getDriver().cuMemAlloc(&allocation->address, bytes);
  }));
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void *data = reinterpret_cast<void *>(allocation->address);
  nb::capsule owner(allocation.release(), [](void *owned) noexcept {
    delete static_cast<Allocation *>(owned);
  });
  size_t last = sizes.size() - 1;
  std::vector<int64_t> strides(sizes.size(), 1);
  strides[isTransposed ? last : last - 1] =
      sizes[isTransposed ? last - 1 : last];
  if (sizes.size() == 3)
    strides[0] = sizes[1] * sizes[2];
  return nb::cast(nb::ndarray<nb::array_api>(
      data, sizes.size(), sizes.data(), owner, strides.data(), like.dlpackType,
      nb::device::cuda::value, like.device));
}
