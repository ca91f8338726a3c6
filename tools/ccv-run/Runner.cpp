//===- Runner.cpp - An engine and its device ------------------------------===//

#include "Runner.h"

#include "PlainCopy.h"
#include "Support/CommandLine.h"
#include "ccv/Engine/CUDADevice.h"
#include "ccv/Runtime/CallChecks.h"

using namespace ccv;
using namespace llvm;

Expected<Runner> Runner::create(const Flags &flags) {
  Runner runner{
      std::make_unique<Device>(Executor{static_cast<unsigned>(flags.threads)})};
  EngineOptions options{flags.compile, nullptr, flags.cacheFolder};
  std::string name;
  if (flags.compile.gpu) {
    auto gpu = std::make_unique<CUDADevice>();
    if (Error error = toError(gpu->open()))
      return error;
    options.context = gpu->getContext();
    name = gpu->getName();
    runner.device = std::move(gpu);
  }
  if (Error error = Engine::create(std::move(options)).moveInto(runner.engine))
    return error;
  if (flags.compile.gpu)
    errs() << "device: " << makePrintable(name) << ", with code for "
           << runner.engine->getTargetName() << '\n';
  return runner;
}

namespace {
/// A call where a device can reach it. The host's own needs no copy.
class Placed {
public:
  /// Outputs are copied too, since they are poisoned.
  Error place(const Call &host, Device &device, size_t count = 1) {
    calls.assign(count, host);
    if (device.isHost())
      return Error::success();
    if (Error error = toError(checkCall(host)))
      return error;
    for (Call &call : calls) {
      Expected<CallCopy> copy = CallCopy::create(host, device);
      if (!copy)
        return copy.takeError();
      call = copies.emplace_back(std::move(*copy)).get();
    }
    return Error::success();
  }

  std::vector<Call> calls;

private:
  std::vector<CallCopy> copies;
};
} // namespace

Error Runner::run(const Call &call) const {
  Placed placed;
  if (Error error = placed.place(call, *device))
    return error;
  if (Error error = engine->run(placed.calls.front(), device->getExecutor()))
    return error;
  if (Error error = engine->checkStatus(); error || device->isHost())
    return error;
  return copyOperands(placed.calls.front(), call, outputOperands, *device);
}

Expected<Timing> Runner::benchmark(const Call &call) const {
  Placed placed;
  if (Error error = placed.place(call, *device, device->countCopies(call)))
    return error;
  Expected<double> compileSeconds = engine->prepare(call);
  if (!compileSeconds)
    return compileSeconds.takeError();
  Expected<TimedFn> kernel =
      device->record(placed.calls.size(), [&](size_t number) {
        return engine->run(placed.calls[number], device->getExecutor());
      });
  if (!kernel)
    return kernel.takeError();
  Expected<std::vector<TimedFn>> copies =
      recordPlainCopies(placed.calls, *device);
  if (!copies)
    return copies.takeError();
  return timeBeside(*kernel, *copies, *compileSeconds);
}

Expected<Tuning> Runner::tune(const Call &call,
                              const TuningOptions &options) const {
  Placed placed;
  if (Error error = placed.place(call, *device))
    return error;
  return engine->tune(placed.calls.front(), *device, options);
}
