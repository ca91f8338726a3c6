//===- HostLaunch.cpp - Run a CPU kernel ----------------------------------===//

#include "ccv/Runtime/HostLaunch.h"

#include "DefaultFloatMode.h"
#include "ccv/Runtime/KernelArguments.h"

using namespace ccv;

Status ccv::launchOnHost(HostKernel kernel, const Call &call,
                         const Executor &executor) {
  CCV_TRY(checkRules(call));
  Executor::Scope scope(executor);
  DefaultFloatMode mode;
  kernel(KernelArguments(call).data());
  return Status::success();
}
