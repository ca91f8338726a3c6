//===- HostLaunch.h - Run a CPU kernel --------------------------*- C++ -*-===//

#ifndef CCV_RUNTIME_HOSTLAUNCH_H
#define CCV_RUNTIME_HOSTLAUNCH_H

#include "ccv/Runtime/CallChecks.h"
#include "ccv/Runtime/Executor.h"

namespace ccv {

/// The entry point of a compiled CPU kernel. It takes KernelArguments.
using HostKernel = void (*)(const int64_t *arguments);

/// Checks the R rules and then runs `kernel` on `executor`. The call
/// must have passed checkCall, and be one that `kernel` was compiled for.
Status launchOnHost(HostKernel kernel, const Call &call,
                    const Executor &executor);

} // namespace ccv

#endif // CCV_RUNTIME_HOSTLAUNCH_H
