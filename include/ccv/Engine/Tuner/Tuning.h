//===- Tuning.h - What a tuner takes and gives ------------------*- C++ -*-===//

#ifndef CCV_ENGINE_TUNER_TUNING_H
#define CCV_ENGINE_TUNER_TUNING_H

#include "llvm/Support/Error.h"

#include <chrono>
#include <functional>
#include <vector>

namespace ccv {

struct TuningOptions {
  llvm::Error reportProgress(size_t done, size_t total) const {
    if (!progress || progress(done, total))
      return llvm::Error::success();
    return llvm::createStringError("the tuning was cancelled");
  }

  /// After this many seconds, no more schedules are tried.
  double timeLimit = 60;
  /// Is often told how many schedules are done, of a total that may grow. To
  /// return false cancels the tuning, which then fails and keeps nothing.
  std::function<bool(size_t done, size_t total)> progress;
};

struct Trial {
  std::string schedule;
  /// For one call.
  double seconds = 0;
};

struct Tuning {
  const Trial &getDefault() const { return trials.front(); }
  const Trial &getWinner() const { return trials[winner]; }

  std::vector<Trial> trials;
  size_t winner = 0;
  /// Why later processes will not find the winner, or empty.
  std::string whyNotOnDisk;
};

/// Does something the given number of times, and returns the seconds it took.
using TimedFn = std::function<llvm::Expected<double>(int64_t repeats)>;

/// Quick calls are repeated for this long, far above the clock's resolution.
inline constexpr double minSampleSeconds = 1e-3;

class Stopwatch {
public:
  double getSeconds() const {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
};

/// Returns the seconds that `run` takes on the host, so many times over.
template <typename Fn>
llvm::Expected<double> timeRepeats(int64_t repeats, const Fn &run) {
  Stopwatch watch;
  for (int64_t i = 0; i < repeats; ++i)
    if (llvm::Error error = run())
      return error;
  return watch.getSeconds();
}

} // namespace ccv

#endif // CCV_ENGINE_TUNER_TUNING_H
