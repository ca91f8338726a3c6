//===- Services.cpp - What a function's code asks of a GPU ----------------===//

#include "ccv/Runtime/Services.h"

#include "../Frame.h"

using namespace ccv;
using namespace ccv::cuda;

void *ccvGetMailbox() {
  return Frame::getCurrent().device->getMailbox().getAddress();
}

void *ccvGetConstant(int64_t number) {
  return reinterpret_cast<void *>(
      Frame::getCurrent().device->getConstant(number));
}

void *ccvAllocateOnDevice(int64_t bytes) {
  void *buffer = nullptr;
  Frame::serve([&](Frame &frame) {
    return frame.allocate(bytes, /*onDevice=*/true, buffer);
  });
  return buffer;
}

void ccvCopy(void *to, const void *from, int64_t bytes, int64_t isToHost) {
  Frame::serve([&](Frame &frame) {
    if (bytes == 0)
      return Status::success();
    // A graph would copy from the host's buffer after that is freed.
    CaptureStatus capture = CaptureStatus::None;
    CCV_TRY(getDriver().cuStreamIsCapturing(frame.stream, &capture));
    if (capture != CaptureStatus::None)
      return Status::failure("a graph cannot capture this function, since its "
                             "host code shares a buffer with the GPU");
    CCV_TRY(getDriver().cuMemcpyAsync(reinterpret_cast<Pointer>(to),
                                      reinterpret_cast<Pointer>(from), bytes,
                                      frame.stream));
    return isToHost ? getDriver().cuStreamSynchronize(frame.stream)
                    : Status::success();
  });
}

void ccvLaunchModule(int64_t number, int64_t x, int64_t y, int64_t z,
                     int64_t threads, void **parameters) {
  Frame::serve([&](Frame &frame) {
    return frame.device->launch(number, {x, y, z}, threads, frame.stream,
                                parameters);
  });
}
