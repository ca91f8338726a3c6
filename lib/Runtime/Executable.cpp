//===- Executable.cpp - A kernel or a function, ready to run --------------===//

#include "ccv/Runtime/Executable.h"

#include "DefaultFloatMode.h"
#include "Frame.h"
#include "ccv/Runtime/CBoundary.h"
#include "ccv/Runtime/KernelArguments.h"
#include "ccv/Runtime/Processor.h"

using namespace ccv;

Status Executable::load(const char *bytes, EntryPoint entry) {
  this->entry = entry;
  CCV_TRY(descriptor.decode(bytes));
  CCV_TRY(checkProcessor(descriptor.x86Level));
  if (!descriptor.isForGPU)
    return Status::success();
  device = std::make_unique<cuda::LoadedCode>();
  Status status = device->load(descriptor);
  if (status.failed())
    warnOnFailure(device->unload());
  // The GPU has its own copies.
  descriptor.modules = {};
  descriptor.constants = {};
  return status;
}

Status Executable::unload() const {
  if (!device)
    return Status::success();
  // A launch may be in flight on any stream.
  CCV_TRY(cuda::getDriver().cuCtxSynchronize());
  return device->unload();
}

Status Executable::launch(const Call &call, const Executor &executor) const {
  if (device)
    return device->launch(call, executor.stream);
  CCV_TRY(checkRules(call));
  Executor::Scope scope(executor);
  DefaultFloatMode mode;
  entry(KernelArguments(call).data(), nullptr);
  return Status::success();
}

/// A caller whose header is out of date may have the other struct.
static Status checkStructKind(const void *call, bool isKernel) {
  static_assert(sizeof(CcvFunctionCall) < firstCallSize);
  CCV_TRY(checkPointer("call", call));
  size_t size = *static_cast<const size_t *>(call);
  if (isKernel && size == sizeof(CcvFunctionCall))
    return violation("argument", "call", "a CcvCall, since this is a kernel",
                     "a CcvFunctionCall");
  if (!isKernel && size >= firstCallSize && size <= sizeof(CcvCall))
    return violation("argument", "call",
                     "a CcvFunctionCall, since this is a whole function",
                     "a CcvCall");
  return Status::success();
}

Status Executable::call(const void *cCall) const {
  CCV_TRY(checkStructKind(cCall, descriptor.kernel.has_value()));
  if (device)
    CCV_TRY(device->getMailbox().takeFault());
  if (!descriptor.kernel)
    return Frame(device.get())
        .call(descriptor.signature, entry,
              static_cast<const CcvFunctionCall *>(cCall));

  Request request;
  CCV_TRY(request.read(static_cast<const CcvCall *>(cCall)));
  CCV_TRY(checkCall(request.call));
  CCV_TRY(descriptor.kernel->checkAccepts(request.call));
  return launch(request.call, request.executor);
}
