//===- Kernel.cpp - Load and launch a GPU kernel --------------------------===//

#include "ccv/Runtime/CUDA/Kernel.h"

#include "ccv/Contract/Constraints.h"
#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Runtime/KernelArguments.h"

#include <algorithm>

using namespace ccv;
using namespace ccv::cuda;

static Status loadModule(const char *code, Module &module) {
  std::array<char, 2048> log = {};
  std::array options = {JITOption::ErrorLog, JITOption::ErrorLogSize};
  std::array<void *, 2> values = {log.data(),
                                  reinterpret_cast<void *>(log.size() - 1)};
  Status status = getDriver().cuModuleLoadDataEx(&module, code, options.size(),
                                                 options.data(), values.data());
  if (status.failed() && log[0] != '\0')
    return Status::failure(status.getMessage() + ": " + log.data());
  return status;
}

Status Kernel::load(const char *code, const Geometry &geometry) {
  this->geometry = geometry;
  CCV_TRY(loadModule(code, module));

  const Driver &driver = getDriver();
  Status status =
      driver.cuModuleGetFunction(&function, module, deviceKernelName);
  if (!status.failed())
    status = driver.cuModuleGetGlobal(&statusWord, nullptr, module,
                                      deviceStatusName);
  if (status.failed())
    warnOnFailure(unload());
  return status;
}

Status Kernel::unload() const { return getDriver().cuModuleUnload(module); }

static int64_t ceilDiv(int64_t lhs, int64_t rhs) {
  return (lhs + rhs - 1) / rhs;
}

Status Kernel::launch(const Call &call, Stream stream) const {
  int64_t positions = call.getNumTokens() +
                      (call.getNumSequences() * geometry.positionsPerSequence);
  int64_t tiles =
      std::max<int64_t>(ceilDiv(positions, geometry.positionsPerTile), 1);
  int64_t blocks =
      ceilDiv(call.getNumChannels(),
              geometry.threadsPerBlock * geometry.channelsPerThread);
  if (tiles > INT32_MAX || blocks > maxGridY * maxGridY)
    return violation("limit", "input", "a size that fits one grid",
                     std::to_string(tiles) + " by " + std::to_string(blocks) +
                         " blocks");

  KernelArguments arguments(call);
  std::array<void *, KernelArguments::maxWords> parameters;
  for (size_t i = 0; i < arguments.size(); ++i)
    parameters[i] = arguments.data() + i;
  return getDriver().cuLaunchKernel(
      function, tiles, std::min(blocks, maxGridY), ceilDiv(blocks, maxGridY),
      geometry.threadsPerBlock, 1, 1, /*sharedBytes=*/0, stream,
      parameters.data(), nullptr);
}

Status Kernel::takeStatusWord(uint32_t &word) const {
  const Driver &driver = getDriver();
  uint32_t found = 0;
  CCV_TRY(driver.cuMemcpyDtoH(&found, statusWord, sizeof(found)));
  if (found == 0)
    return Status::success();
  word |= found;
  uint32_t zero = 0;
  CCV_TRY(driver.cuMemcpyHtoD(statusWord, &zero, sizeof(zero)));
  // The copy may still be on its way, and a later launch need not wait for it.
  return driver.cuCtxSynchronize();
}
