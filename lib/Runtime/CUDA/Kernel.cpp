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

Status LoadedCode::load(const char *code, bool hasStatusWord) {
  const Driver &driver = getDriver();
  CCV_TRY(loadModule(code, module));
  Status status =
      driver.cuModuleGetFunction(&function, module, deviceKernelName);
  if (!status.failed() && hasStatusWord)
    status = driver.cuModuleGetGlobal(&statusWord, nullptr, module,
                                      deviceStatusName);
  if (status.failed())
    warnOnFailure(unload());
  return status;
}

Status LoadedCode::unload() const { return getDriver().cuModuleUnload(module); }

Status LoadedCode::launch(std::array<int64_t, 3> blocks, int64_t threads,
                          Stream stream, void **parameters) const {
  auto [x, y, z] = blocks;
  if (x > INT32_MAX || z > maxGridRows)
    return violation("limit", "input", "a size that fits one grid",
                     std::to_string(x) + " by " + std::to_string(y * z) +
                         " blocks");
  return getDriver().cuLaunchKernel(function, x, y, z, threads, 1, 1,
                                    /*sharedBytes=*/0, stream, parameters,
                                    nullptr);
}

Status Kernel::load(const char *code, const Geometry &geometry) {
  this->geometry = geometry;
  const Driver &driver = getDriver();
  int device = 0;
  CCV_TRY(driver.cuCtxGetDevice(&device));
  CCV_TRY(driver.cuDeviceGetAttribute(&multiprocessors,
                                      Attribute::MultiprocessorCount, device));
  return LoadedCode::load(code, /*hasStatusWord=*/true);
}

static int64_t ceilDiv(int64_t lhs, int64_t rhs) {
  return (lhs + rhs - 1) / rhs;
}

static DeviceGrid<int64_t> plan(const Geometry &geometry, int multiprocessors,
                                const Call &call) {
  if (const auto *current = std::get_if<DeviceGeometry>(&geometry))
    return planGrid<int64_t>(*current, multiprocessors, call.getNumTokens(),
                             call.getNumSequences(), call.getNumChannels());
  const auto &old = std::get<GeometryV1>(geometry);
  int64_t positions =
      call.getNumTokens() + (call.getNumSequences() * old.positionsPerSequence);
  int64_t blocks = ceilDiv(call.getNumChannels(),
                           old.threadsPerBlock * old.channelsPerThread);
  return {{std::max<int64_t>(ceilDiv(positions, old.positionsPerTile), 1),
           std::min(blocks, maxGridRows), ceilDiv(blocks, maxGridRows)},
          old.threadsPerBlock};
}

Status Kernel::launch(const Call &call, Stream stream) const {
  if (call.kind != OpKind::Grad)
    return launchGrid(call, plan(geometry, multiprocessors, call), stream);
  int64_t steps = sumsOverTokens(call.getPresence()) ? 2 : 1;
  for (int64_t step = 0; step < steps; ++step)
    CCV_TRY(
        launchGrid(call,
                   planGradientGrid(std::get<DeviceGeometry>(geometry), step,
                                    call.getNumTokens(), call.getNumSequences(),
                                    call.getNumChannels(),
                                    call.getSize(Operand::Weight, 2)),
                   stream));
  return Status::success();
}

Status Kernel::launchGrid(const Call &call, const DeviceGrid<int64_t> &grid,
                          Stream stream) const {
  // The driver reads only as many of these as the kernel takes.
  KernelArguments arguments(call);
  std::array scalars = grid.parameters.list();
  std::array<void *, KernelArguments::maxWords + scalars.size()> parameters;
  size_t count = 0;
  for (; count < arguments.size(); ++count)
    parameters[count] = arguments.data() + count;
  for (int64_t &scalar : scalars)
    parameters[count++] = &scalar;
  return LoadedCode::launch(grid.blocks, grid.threadsPerBlock, stream,
                            parameters.data());
}

Status LoadedCode::takeStatusWord(uint32_t &word) const {
  const Driver &driver = getDriver();
  uint32_t found = 0;
  if (statusWord)
    CCV_TRY(driver.cuMemcpyDtoH(&found, statusWord, sizeof(found)));
  if (found == 0)
    return Status::success();
  word |= found;
  uint32_t zero = 0;
  CCV_TRY(driver.cuMemcpyHtoD(statusWord, &zero, sizeof(zero)));
  // The copy may still be on its way, and a later launch need not wait for it.
  return driver.cuCtxSynchronize();
}
