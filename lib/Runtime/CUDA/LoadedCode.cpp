//===- LoadedCode.cpp - An executable's part on a GPU ---------------------===//

#include "ccv/Runtime/CUDA/LoadedCode.h"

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

Status LoadedCode::load(const Descriptor &descriptor) {
  CCV_TRY(Mailbox::open(mailbox));
  for (const std::string &message : descriptor.assertions)
    mailbox->addAssertion(message);
  const Driver &driver = getDriver();
  int device = 0;
  CCV_TRY(driver.cuCtxGetDevice(&device));
  CCV_TRY(driver.cuDeviceGetAttribute(&multiprocessors,
                                      Attribute::MultiprocessorCount, device));

  for (const auto &[code, geometry] : descriptor.modules) {
    Module module = nullptr;
    CCV_TRY(loadModule(code.c_str(), module));
    kernels.push_back({module, nullptr, geometry});
    CCV_TRY(driver.cuModuleGetFunction(&kernels.back().function, module,
                                       deviceKernelName));
  }
  for (const std::string &bytes : descriptor.constants) {
    Pointer copy = 0;
    CCV_TRY(driver.cuMemAlloc(&copy, std::max<size_t>(bytes.size(), 1)));
    constants.push_back(copy);
    CCV_TRY(driver.cuMemcpyHtoD(copy, bytes.data(), bytes.size()));
  }
  // A copy from pageable memory may return before it has arrived.
  return constants.empty() ? Status::success() : driver.cuCtxSynchronize();
}

Status LoadedCode::unload() const {
  for (const Kernel &kernel : kernels)
    CCV_TRY(getDriver().cuModuleUnload(kernel.module));
  for (Pointer constant : constants)
    CCV_TRY(getDriver().cuMemFree(constant));
  return Status::success();
}

Status LoadedCode::launch(size_t module, std::array<int64_t, 3> blocks,
                          int64_t threads, Stream stream, void **parameters,
                          bool startsEarly) const {
  auto [x, y, z] = blocks;
  if (x > INT32_MAX || z > maxGridRows)
    return violation("limit", "input", "a size that fits one grid",
                     std::to_string(x) + " by " + std::to_string(y * z) +
                         " blocks");
  if (startsEarly) {
    LaunchAttribute early{LaunchOption::ProgrammaticStreamSerialization, {1}};
    LaunchConfig config{{static_cast<unsigned>(x), static_cast<unsigned>(y),
                         static_cast<unsigned>(z)},
                        {static_cast<unsigned>(threads), 1, 1},
                        /*sharedBytes=*/0,
                        stream,
                        &early,
                        /*numAttributes=*/1};
    return getDriver().cuLaunchKernelEx(&config, kernels[module].function,
                                        parameters, nullptr);
  }
  return getDriver().cuLaunchKernel(
      kernels[module].function, x, y, z, threads, 1, 1,
      /*sharedBytes=*/0, stream, parameters, nullptr);
}

Status LoadedCode::launch(const Call &call, Stream stream) const {
  size_t module = call.getPhase() == Phase::Decode ? 0 : kernels.size() - 1;
  const DeviceGeometry &geometry = kernels[module].geometry;
  int64_t tokens = call.getNumTokens(), sequences = call.getNumSequences();
  int64_t channels = call.getNumChannels();
  if (call.kind != OpKind::Grad) {
    DeviceGrid<int64_t> grid = planGrid<int64_t>(geometry, multiprocessors,
                                                 tokens, sequences, channels);
    grid.parameters.startsEarly =
        geometry.canStartEarly * call.attributes.enablePDL;
    return launchGrid(module, call, grid, stream, grid.parameters.startsEarly);
  }
  int64_t steps = sumsOverTokens(call.getPresence()) ? 2 : 1;
  for (int64_t step = 0; step < steps; ++step)
    CCV_TRY(launchGrid(module, call,
                       planGradientGrid<int64_t>(
                           geometry, step, multiprocessors, tokens, sequences,
                           channels, call.getSize(Operand::Weight, 2)),
                       stream));
  return Status::success();
}

template <typename Grid>
Status LoadedCode::launchGrid(size_t module, const Call &call, const Grid &grid,
                              Stream stream, bool startsEarly) const {
  KernelArguments arguments(call);
  std::array scalars = grid.parameters.list();
  std::array<void *, KernelArguments::maxWords + scalars.size() + 1> parameters;
  size_t count = 0;
  for (; count < arguments.size(); ++count)
    parameters[count] = arguments.data() + count;
  for (int64_t &scalar : scalars)
    parameters[count++] = &scalar;
  void *address = mailbox->getAddress();
  parameters[count] = static_cast<void *>(&address);
  return launch(module, grid.blocks, grid.threadsPerBlock, stream,
                parameters.data(), startsEarly);
}
