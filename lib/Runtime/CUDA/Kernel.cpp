//===- Kernel.cpp - Load and launch a GPU kernel --------------------------===//

#include "ccv/Runtime/CUDA/Kernel.h"

#include "ccv/Contract/Constraints.h"
#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Runtime/KernelArguments.h"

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

Status LoadedCode::load(const char *code) {
  CCV_TRY(loadModule(code, module));
  Status status =
      getDriver().cuModuleGetFunction(&function, module, deviceKernelName);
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

Status Kernel::load(const char *code, const DeviceGeometry &geometry,
                    const Mailbox &mailbox) {
  this->geometry = geometry;
  mailboxAddress = mailbox.getAddress();
  const Driver &driver = getDriver();
  int device = 0;
  CCV_TRY(driver.cuCtxGetDevice(&device));
  CCV_TRY(driver.cuDeviceGetAttribute(&multiprocessors,
                                      Attribute::MultiprocessorCount, device));
  return LoadedCode::load(code);
}

Status Kernel::launch(const Call &call, Stream stream) const {
  int64_t tokens = call.getNumTokens(), sequences = call.getNumSequences();
  int64_t channels = call.getNumChannels();
  if (call.kind != OpKind::Grad)
    return launchGrid(call,
                      planGrid<int64_t>(geometry, multiprocessors, tokens,
                                        sequences, channels),
                      stream);
  int64_t steps = sumsOverTokens(call.getPresence()) ? 2 : 1;
  for (int64_t step = 0; step < steps; ++step)
    CCV_TRY(
        launchGrid(call,
                   planGradientGrid(geometry, step, tokens, sequences, channels,
                                    call.getSize(Operand::Weight, 2)),
                   stream));
  return Status::success();
}

Status Kernel::launchGrid(const Call &call, const DeviceGrid<int64_t> &grid,
                          Stream stream) const {
  KernelArguments arguments(call);
  std::array scalars = grid.parameters.list();
  std::array<void *, KernelArguments::maxWords + scalars.size() + 1> parameters;
  size_t count = 0;
  for (; count < arguments.size(); ++count)
    parameters[count] = arguments.data() + count;
  for (int64_t &scalar : scalars)
    parameters[count++] = &scalar;
  void *mailbox = mailboxAddress;
  parameters[count] = static_cast<void *>(&mailbox);
  return LoadedCode::launch(grid.blocks, grid.threadsPerBlock, stream,
                            parameters.data());
}
