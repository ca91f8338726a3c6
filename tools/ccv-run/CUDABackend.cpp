//===- CUDABackend.cpp - Run cases on a GPU -------------------------------===//

#include "Backend.h"
#include "DeviceBenchmark.h"
#include "ccv/Engine/KernelModule.h"
#include "ccv/Support/Errors.h"

#include <map>

using namespace ccv;
using llvm::Error;
using llvm::Expected;

namespace {

class CUDABackend : public Backend {
public:
  CUDABackend(std::unique_ptr<CUDADevice> device,
              std::unique_ptr<CUDAEngine> engine)
      : device(std::move(device)), engine(std::move(engine)) {}

  std::string getDeviceName() const override {
    return device->getName() + ", with code for " + engine->getOptions().arch;
  }

  Error run(const Call &host) override {
    DeviceCall call;
    if (Error error = runOn(*engine, host, call))
      return error;
    return toError(call.download(host));
  }

  Expected<Timing> benchmark(const Call &host) override {
    DeviceBenchmark benchmark(*device);
    if (Error error = toError(benchmark.upload(host)))
      return error;
    Expected<Timing> timing = benchmark.timeBesideCopy(*engine);
    if (!timing)
      return timing;
    if (Error error = engine->prepare(host).moveInto(timing->compileSeconds))
      return error;
    return timing;
  }

  Expected<Tuning> tune(const Call &host,
                        const TuningOptions &options) override {
    Expected<std::vector<CUDAEngine *>> field = prepareField(host, options);
    if (!field)
      return field.takeError();
    DeviceBenchmark benchmark(*device);
    if (Error error = toError(benchmark.upload(host)))
      return error;
    Expected<std::vector<double>> seconds = benchmark.time(*field);
    if (!seconds)
      return seconds.takeError();

    Tuning tuning;
    for (auto [candidate, time] : llvm::zip_equal(*field, *seconds))
      tuning.trials.push_back({candidate->getOptions().schedule, time});
    tuning.winner = llvm::min_element(*seconds) - seconds->begin();
    if (Error error = engine->keep(host, tuning.getWinner().schedule))
      return error;
    tuning.isOnDisk = true;
    return tuning;
  }

private:
  Error runOn(CUDAEngine &chosen, const Call &host, DeviceCall &call) const {
    if (Error error = toError(call.upload(host)))
      return error;
    if (Error error = chosen.launch(call.get(), device->getStream()))
      return error;
    return chosen.checkStatus();
  }

  /// Returns an engine for each schedule, once all have given the same bits.
  Expected<std::vector<CUDAEngine *>>
  prepareField(const Call &host, const TuningOptions &options) {
    Stopwatch watch;
    const std::string &arch = engine->getOptions().arch;
    std::vector<std::string> schedules;
    if (Error error =
            listSchedulesForCUDA(KernelModule(Specialization::get(host)), arch)
                .moveInto(schedules))
      return error;
    std::vector<CUDAEngine *> field;
    std::string expected;
    for (const std::string &schedule : schedules) {
      if (watch.getSeconds() >= options.timeLimit && !field.empty())
        break;
      if (Error error = options.reportProgress(field.size(), schedules.size()))
        return error;
      std::unique_ptr<CUDAEngine> &candidate = candidates[schedule];
      if (!candidate)
        if (Error error =
                CUDAEngine::create(device->getContext(), {arch, schedule})
                    .moveInto(candidate))
          return error;
      DeviceCall call;
      std::string found;
      if (Error error = runOn(*candidate, host, call))
        return error;
      if (Error error = toError(call.readOutputs(found)))
        return error;
      if (!field.empty() && found != expected)
        return llvm::createStringError(schedule + " changes a result");
      expected = std::move(found);
      field.push_back(candidate.get());
    }
    return field;
  }

  std::unique_ptr<CUDADevice> device;
  std::unique_ptr<CUDAEngine> engine;
  /// By schedule. Many cases share their kernels.
  std::map<std::string, std::unique_ptr<CUDAEngine>> candidates;
};

} // namespace

Expected<std::unique_ptr<Backend>>
ccv::createCUDABackend(const CUDAOptions &options,
                       const std::string &cacheFolder) {
  Expected<std::unique_ptr<CUDADevice>> device = CUDADevice::open();
  if (!device)
    return device.takeError();
  Expected<std::unique_ptr<CUDAEngine>> engine =
      CUDAEngine::create((*device)->getContext(), options, cacheFolder);
  if (!engine)
    return engine.takeError();
  return std::make_unique<CUDABackend>(std::move(*device), std::move(*engine));
}
