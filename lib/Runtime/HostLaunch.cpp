//===- HostLaunch.cpp - Run a CPU kernel ----------------------------------===//

#include "ccv/Runtime/HostLaunch.h"

#include "DefaultFloatMode.h"
#include "ccv/Runtime/KernelArguments.h"

using namespace ccv;

Status ccv::launchOnHost(HostKernel kernel, const Call &call,
                         ThreadPool &pool) {
  CCV_TRY(checkRules(call));
  ThreadPool::Scope scope(pool);
  DefaultFloatMode mode;
  kernel(KernelArguments(call).data());
  return Status::success();
}
