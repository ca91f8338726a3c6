//===- HostLaunch.cpp - Run a CPU kernel ----------------------------------===//

#include "ccv/Runtime/HostLaunch.h"

#include "DefaultFloatMode.h"
#include "ccv/Runtime/KernelArguments.h"

using namespace ccv;

Status ccv::launchOnHost(HostKernel kernel, const Call &call,
                         ThreadPool &pool) {
  Status status = checkOffsets(call);
  if (status.failed())
    return status;
  ThreadPool::Scope scope(pool);
  DefaultFloatMode mode;
  kernel(KernelArguments(call).data());
  return status;
}
