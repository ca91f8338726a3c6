//===- Benchmark.cpp - Time a kernel beside a copy ------------------------===//

#include "Benchmark.h"

#include "llvm/ADT/STLExtras.h"

#include <vector>

using namespace ccv;
using namespace llvm;

/// Quick calls are repeated for this long, far above the clock's resolution.
static constexpr double minSampleSeconds = 1e-3;
static constexpr double minTotalSeconds = 0.4;
static constexpr size_t minSamples = 15;

namespace {

class Sampler {
public:
  explicit Sampler(TimedFn run) : run(run) {}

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

Expected<Timing> ccv::timeInterleaved(TimedFn kernel, TimedFn copy) {
  // A cold first run would pass for a long sample.
  for (TimedFn run : {kernel, copy})
    if (Error error = run(1).takeError())
      return error;

  Sampler kernels(kernel);
  Sampler copies(copy);
  while (std::min(kernels.getNumSamples(), copies.getNumSamples()) <
             minSamples ||
         kernels.getTotalSeconds() + copies.getTotalSeconds() < minTotalSeconds)
    for (Sampler *sampler : {&kernels, &copies})
      if (Error error = sampler->sample())
        return error;
  return Timing{kernels.getMedian(), copies.getMedian()};
}
