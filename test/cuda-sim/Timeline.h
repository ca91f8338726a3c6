//===- Timeline.h - The order of work on streams ----------------*- C++ -*-===//
//
// Work runs only once the host waits for it, so a host that does not wait sees
// old data. Two pieces of work that nothing orders must not touch the same
// memory, unless both only read it.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_TEST_CUDA_SIM_TIMELINE_H
#define CCV_TEST_CUDA_SIM_TIMELINE_H

#include "Memory.h"

#include <functional>
#include <list>

namespace ccv::sim {

using Work = std::function<Footprint()>;

/// A point in time, as the set of work that comes before it.
class Clock {
public:
  void advance(int stream) { ++counts[stream]; }
  void include(const Clock &other);
  bool includes(const Clock &other) const;

private:
  /// How much work of each stream that is.
  std::map<int, int64_t> counts;
};

class Timeline {
public:
  /// Adds `work` to a stream, after `clock`, which then includes it.
  void enqueue(int stream, Clock &clock, Work work);

  /// Runs the work that `clock` includes. Throws std::runtime_error on a fault
  /// or a race, and then drops all other work.
  void waitFor(const Clock &clock);

private:
  struct Step {
    int stream;
    Clock clock;
    Work work;
    Footprint footprint;
  };

  void checkForRaces(const Step &step) const;

  /// What the host has waited for.
  Clock host;
  std::list<Step> pending;
  /// The steps that a pending one may still race with.
  std::list<Step> finished;
};

} // namespace ccv::sim

#endif // CCV_TEST_CUDA_SIM_TIMELINE_H
