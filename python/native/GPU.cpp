//===- GPU.cpp - Streams and memory, for any library's arrays -------------===//

#include "GPU.h"
#include "Engines.h"
#include "ccv/Runtime/CUDA/Driver.h"

#include <algorithm>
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
  return nb::cast(nb::ndarray<nb::array_api>(
      data, sizes.size(), sizes.data(), owner, /*strides=*/nullptr,
      like.dlpackType, nb::device::cuda::value, like.device,
      isTransposed ? 'F' : 'C'));
}
