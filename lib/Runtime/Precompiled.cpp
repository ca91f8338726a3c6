//===- Precompiled.cpp - The runtime of ccv-compile -----------------------===//

#include "ccv/Runtime/Precompiled.h"
#include "ccv/Runtime/CBoundary.h"
#include "ccv/Runtime/CUDA/Kernel.h"
#include "ccv/Runtime/Descriptor.h"
#include "ccv/Runtime/Processor.h"

#include <memory>

using namespace ccv;

struct CcvLoadedKernel {
  const void *descriptor;
  Specialization specialization;
  cuda::Context context = nullptr;
  std::shared_ptr<cuda::Mailbox> mailbox;
  cuda::Kernel kernel;
};

static Status readRequest(const Specialization &kernel, const CcvCall *call,
                          Request &request) {
  CCV_TRY(request.read(call));
  CCV_TRY(checkCall(request.call));
  return kernel.checkAccepts(request.call);
}

CcvStatus ccvRunHostKernelV2(const int64_t *descriptor, HostKernel code,
                             const CcvCall *call, char *message) {
  return runForC(message, [&] {
    KernelDescriptor decoded;
    CCV_TRY(decoded.decode(descriptor));
    CCV_TRY(checkProcessor(decoded.x86Level));
    Request request;
    CCV_TRY(readRequest(decoded.specialization, call, request));
    return launchOnHost(code, request.call, request.executor);
  });
}

CcvStatus ccvLoadDeviceKernelV3(const int64_t *descriptor, const char *code,
                                CcvLoadedKernel **kernel, char *message) {
  return runForC(message, [&] {
    CCV_TRY(checkPointer("kernel", static_cast<const void *>(kernel)));
    *kernel = nullptr;
    KernelDescriptor decoded;
    CCV_TRY(decoded.decode(descriptor));
    auto loaded = std::make_unique<CcvLoadedKernel>();
    loaded->descriptor = descriptor;
    loaded->specialization = decoded.specialization;
    CCV_TRY(cuda::getCurrentContext(loaded->context));
    CCV_TRY(cuda::Mailbox::open(loaded->mailbox));
    CCV_TRY(loaded->kernel.load(code, *decoded.geometry, *loaded->mailbox));
    *kernel = loaded.release();
    return Status::success();
  });
}

/// Runs `action` in the context of `kernel`, if that came from `descriptor`.
template <typename Action>
static CcvStatus withKernel(const void *descriptor, CcvLoadedKernel *kernel,
                            char *message, Action action) {
  return runForC(message, [&] {
    CCV_TRY(checkPointer("kernel", kernel));
    if (kernel->descriptor != descriptor)
      return Status::failure("the kernel was loaded under another name",
                             Status::Kind::InvalidValue);
    return cuda::inContext(kernel->context, action);
  });
}

CcvStatus ccvLaunchDeviceKernelV1(const void *descriptor, const char *,
                                  CcvLoadedKernel *kernel, const CcvCall *call,
                                  char *message) {
  return withKernel(descriptor, kernel, message, [&] {
    CCV_TRY(kernel->mailbox->takeFault());
    Request request;
    CCV_TRY(readRequest(kernel->specialization, call, request));
    return kernel->kernel.launch(request.call, request.stream);
  });
}

CcvStatus ccvCheckDeviceKernelV1(const void *descriptor, const char *,
                                 CcvLoadedKernel *kernel, char *message) {
  return withKernel(descriptor, kernel, message,
                    [&] { return kernel->mailbox->waitForFault(); });
}

CcvStatus ccvUnloadDeviceKernelV1(const void *descriptor, const char *,
                                  CcvLoadedKernel *kernel, char *message) {
  return withKernel(descriptor, kernel, message, [&] {
    std::unique_ptr<CcvLoadedKernel> owned(kernel);
    // The kernel may still be running.
    CCV_TRY(cuda::getDriver().cuCtxSynchronize());
    return owned->kernel.unload();
  });
}
