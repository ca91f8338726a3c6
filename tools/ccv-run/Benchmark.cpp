//===- Benchmark.cpp - Time a kernel beside a copy ------------------------===//

#include "Benchmark.h"

#include "llvm/ADT/STLExtras.h"

using namespace ccv;
using namespace llvm;

static constexpr double minTotalSeconds = 0.4;
static constexpr size_t minSamples = 15;

namespace {

class Sampler {
public:
  explicit Sampler(TimedFn run) : run(std::move(run)) {}

  /// Takes one sample, unless it turns out too short to count.
  Error sample() {
    Expected<double> seconds = run(repeats);
    if (!seconds)
      return seconds.takeError();
    totalSeconds += *seconds;
    if (samples.empty() && *seconds < minSampleSeconds)
      repeats *= 2;
    else
      samples.push_back(*seconds / static_cast<double>(repeats));
    return Error::success();
  }

  double getMedian() {
    sort(samples);
    return samples[samples.size() / 2];
  }

  size_t getNumSamples() const { return samples.size(); }
  double getTotalSeconds() const { return totalSeconds; }

private:
  TimedFn run;
  int64_t repeats = 1;
  double totalSeconds = 0;
  std::vector<double> samples;
};

} // namespace

Expected<Timing> ccv::timeBeside(const TimedFn &kernel,
                                 ArrayRef<TimedFn> copies,
                                 double compileSeconds) {
  std::vector<TimedFn> contenders = {kernel};
  append_range(contenders, copies);
  // A cold first run would pass for a long sample.
  for (const TimedFn &run : contenders)
    if (Error error = run(1).takeError())
      return error;

  std::vector<Sampler> samplers(contenders.begin(), contenders.end());
  for (bool isDone = false; !isDone;) {
    double totalSeconds = 0;
    isDone = true;
    for (Sampler &sampler : samplers) {
      if (Error error = sampler.sample())
        return error;
      totalSeconds += sampler.getTotalSeconds();
      isDone &= sampler.getNumSamples() >= minSamples;
    }
    isDone &= totalSeconds >= minTotalSeconds;
  }
  std::vector<double> medians(samplers.size());
  transform(samplers, medians.begin(), std::mem_fn(&Sampler::getMedian));
  return Timing{medians.front(), *min_element(drop_begin(medians)),
                compileSeconds};
}
