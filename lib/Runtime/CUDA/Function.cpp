//===- Function.cpp - Whole functions on a GPU ----------------------------===//

#include "../Frame.h"
#include "ccv/Runtime/CBoundary.h"
#include "ccv/Runtime/CUDA/Kernel.h"
#include "ccv/Runtime/Processor.h"

#include <memory>

using namespace ccv;
using namespace ccv::cuda;

struct CcvLoadedFunction {
  /// The context must be current, and idle.
  Status unload() const {
    for (const LoadedCode &kernel : kernels)
      CCV_TRY(kernel.unload());
    for (Pointer constant : constants)
      CCV_TRY(getDriver().cuMemFree(constant));
    return Status::success();
  }

  const int64_t *words;
  FunctionDescriptor descriptor;
  Context context = nullptr;
  std::shared_ptr<Mailbox> mailbox;
  std::vector<LoadedCode> kernels;
  std::vector<Pointer> constants;
};

CcvStatus ccvLoadDeviceFunctionV1(const int64_t *descriptor, FunctionCode code,
                                  CcvLoadedFunction **function, char *message) {
  return runForC(message, [&] {
    CCV_TRY(checkPointer("function", static_cast<const void *>(function)));
    *function = nullptr;
    auto loaded = std::make_unique<CcvLoadedFunction>();
    loaded->words = descriptor;
    CCV_TRY(loaded->descriptor.decode(descriptor));
    CCV_TRY(checkProcessor(loaded->descriptor.x86Level));
    CCV_TRY(getCurrentContext(loaded->context));
    CCV_TRY(Mailbox::open(loaded->mailbox));
    Status status = Frame(loaded.get()).run(code, nullptr, nullptr);
    // A copy from pageable memory may return before it has arrived.
    if (!status.failed())
      status = getDriver().cuCtxSynchronize();
    if (status.failed())
      warnOnFailure(loaded->unload());
    else
      *function = loaded.release();
    return status;
  });
}

/// Runs `action` in the context of `function`, if that came from `descriptor`.
template <typename Action>
static CcvStatus withFunction(const int64_t *descriptor,
                              CcvLoadedFunction *function, char *message,
                              Action action) {
  return runForC(message, [&] {
    CCV_TRY(checkPointer("function", function));
    if (function->words != descriptor)
      return Status::failure("the function was loaded under another name",
                             Status::Kind::InvalidValue);
    // An exception must not leave the context current.
    return inContext(function->context, [&] {
      try {
        return action();
      } catch (const std::bad_alloc &) {
        return Status::failure("out of memory");
      }
    });
  });
}

CcvStatus ccvLaunchDeviceFunctionV1(const int64_t *descriptor,
                                    FunctionCode code,
                                    CcvLoadedFunction *function,
                                    const CcvFunctionCall *call,
                                    char *message) {
  return withFunction(descriptor, function, message, [&] {
    CCV_TRY(function->mailbox->takeFault());
    return Frame(function).call(function->descriptor, code, call);
  });
}

CcvStatus ccvCheckDeviceFunctionV1(const int64_t *descriptor, FunctionCode,
                                   CcvLoadedFunction *function, char *message) {
  return withFunction(descriptor, function, message,
                      [&] { return function->mailbox->waitForFault(); });
}

CcvStatus ccvUnloadDeviceFunctionV1(const int64_t *descriptor, FunctionCode,
                                    CcvLoadedFunction *function,
                                    char *message) {
  return withFunction(descriptor, function, message, [&] {
    std::unique_ptr<CcvLoadedFunction> owned(function);
    CCV_TRY(getDriver().cuCtxSynchronize());
    return owned->unload();
  });
}

void ccvAddKernelV2(const char *code) {
  Frame::serve([&](Frame &frame) {
    LoadedCode kernel;
    CCV_TRY(kernel.load(code));
    frame.function->kernels.push_back(kernel);
    return Status::success();
  });
}

void ccvAddConstantV1(const void *data, int64_t bytes) {
  Frame::serve([&](Frame &frame) {
    Pointer copy = 0;
    CCV_TRY(getDriver().cuMemAlloc(&copy, std::max<int64_t>(bytes, 1)));
    frame.function->constants.push_back(copy);
    return getDriver().cuMemcpyHtoD(copy, data, bytes);
  });
}

void ccvAddAssertionV1(const char *message) {
  Frame::serve([&](Frame &frame) {
    frame.function->mailbox->addAssertion(message);
    return Status::success();
  });
}

void *ccvGetMailboxV1() {
  void *address = nullptr;
  Frame::serve([&](Frame &frame) {
    address = frame.function->mailbox->getAddress();
    return Status::success();
  });
  return address;
}

void *ccvGetConstantV1(int64_t number) {
  Pointer constant = 0;
  Frame::serve([&](Frame &frame) {
    constant = frame.function->constants[number];
    return Status::success();
  });
  return reinterpret_cast<void *>(constant);
}

void *ccvAllocateOnDeviceV1(int64_t bytes) {
  void *buffer = nullptr;
  Frame::serve([&](Frame &frame) {
    return frame.allocate(bytes, /*onDevice=*/true, buffer);
  });
  return buffer;
}

void ccvCopyV1(void *to, const void *from, int64_t bytes, int64_t isToHost) {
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

void ccvLaunchV1(int64_t number, int64_t x, int64_t y, int64_t z,
                 int64_t threads, void **parameters) {
  Frame::serve([&](Frame &frame) {
    return frame.function->kernels[number].launch({x, y, z}, threads,
                                                  frame.stream, parameters);
  });
}
