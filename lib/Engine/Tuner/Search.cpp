//===- Search.cpp - Find the fastest CPU schedule -------------------------===//
//
// A machine's speed drifts, so two schedules are only ever compared in a duel:
// rounds in which each is timed right after the other.
//
//===----------------------------------------------------------------------===//

#include "ccv/Engine/Tuner/Search.h"

#include "llvm/ADT/StringSet.h"

using namespace ccv;
using namespace llvm;

// A challenger must take at most this share of its rival's time, in all but a
// few rounds. Noise alone does that in under 1 of 250 duels.
static constexpr double maxRatio = 0.98;
static constexpr size_t numRounds = 32, maxLostRounds = 8;

static double getMedian(std::vector<double> &values) {
  sort(values);
  return values[values.size() / 2];
}

namespace {

struct Duel {
  bool isWon = false;
  /// The challenger's time over its rival's.
  double ratio = 1;
};

class Search {
public:
  Search(RivalsFn listRivals, PrepareFn prepare, const TuningOptions &options)
      : listRivals(listRivals), prepare(prepare), options(options) {}

  Expected<Tuning> run(const std::string &start) {
    rivals = listRivals(start);
    total = rivals.size();
    if (Error error = options.reportProgress(done, total))
      return error;
    if (Error error = prepare(start).moveInto(timeDefault))
      return error;
    timeWinner = timeDefault;
    seen.insert(start);
    Expected<double> seconds = calibrate();
    if (!seconds)
      return seconds.takeError();
    tuning.trials.push_back({start, *seconds});

    for (; done < total && hasTime(); ++done) {
      if (Error error = options.reportProgress(done, total))
        return error;
      if (Error error = tryRival(rivals[done % rivals.size()]))
        return error;
    }
    if (Error error = confirmWinner())
      return error;
    return std::move(tuning);
  }

private:
  bool hasTime() const {
    return watch.getSeconds() + secondsToConfirm < options.timeLimit;
  }

  /// Sets `repeats`, and returns the seconds for one call of the default.
  Expected<double> calibrate() {
    std::vector<double> samples;
    while (samples.size() < 3) {
      Expected<double> seconds = timeDefault(repeats);
      if (!seconds)
        return seconds;
      if (*seconds >= minSampleSeconds) {
        samples.push_back(*seconds / static_cast<double>(repeats));
      } else {
        samples.clear();
        repeats *= 2;
      }
    }
    return getMedian(samples);
  }

  /// A duel that `mayRunOut` of time is lost when it does.
  Expected<Duel> hold(const TimedFn &challenger, const TimedFn &rival,
                      bool mayRunOut) const {
    std::vector<double> ratios;
    size_t numLost = 0;
    do {
      if (Error error = options.reportProgress(done, total))
        return error;
      // Each goes first in every other round.
      std::array<double, 2> seconds = {};
      for (size_t side : {ratios.size() % 2, 1 - (ratios.size() % 2)})
        if (Error error = (side == 0 ? challenger : rival)(repeats).moveInto(
                seconds[side]))
          return error;
      ratios.push_back(seconds[0] / seconds[1]);
      numLost += ratios.back() > maxRatio;
    } while (ratios.size() < numRounds && numLost <= maxLostRounds &&
             (!mayRunOut || hasTime()));
    return Duel{ratios.size() == numRounds && numLost <= maxLostRounds,
                getMedian(ratios)};
  }

  Error tryRival(std::string schedule) {
    if (!seen.insert(schedule).second)
      return Error::success();
    Expected<TimedFn> time = prepare(schedule);
    if (!time || !*time)
      return time.takeError();

    Stopwatch duelWatch;
    Expected<Duel> duel = hold(*time, timeWinner, /*mayRunOut=*/true);
    if (!duel)
      return duel.takeError();
    tuning.trials.push_back(
        {std::move(schedule), tuning.getWinner().seconds * duel->ratio});
    if (!duel->isWon)
      return Error::success();
    tuning.winner = tuning.trials.size() - 1;
    timeWinner = std::move(*time);
    secondsToConfirm = duelWatch.getSeconds();
    // Each of the new winner's rivals gets a turn, from about the next one on.
    rivals = listRivals(tuning.getWinner().schedule);
    total = done + 1 + rivals.size();
    return Error::success();
  }

  /// Of so many duels, one may have been won by luck.
  Error confirmWinner() {
    if (tuning.winner == 0)
      return Error::success();
    Expected<Duel> duel = hold(timeWinner, timeDefault, /*mayRunOut=*/false);
    if (!duel)
      return duel.takeError();
    tuning.trials[tuning.winner].seconds =
        tuning.getDefault().seconds * duel->ratio;
    if (!duel->isWon)
      tuning.winner = 0;
    return Error::success();
  }

  RivalsFn listRivals;
  PrepareFn prepare;
  const TuningOptions &options;
  Stopwatch watch;
  double secondsToConfirm = 0;

  std::vector<std::string> rivals;
  size_t done = 0, total = 0;
  StringSet<> seen;

  Tuning tuning;
  TimedFn timeDefault, timeWinner;
  /// The calls in one sample.
  int64_t repeats = 1;
};

} // namespace

Expected<Tuning> ccv::searchSchedules(const std::string &start,
                                      RivalsFn listRivals, PrepareFn prepare,
                                      const TuningOptions &options) {
  return Search(listRivals, prepare, options).run(start);
}
