//===- Timeline.cpp - The order of work on streams ------------------------===//

#include "Timeline.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

using namespace ccv::sim;

void Clock::include(const Clock &other) {
  for (auto [stream, count] : other.counts)
    counts[stream] = std::max(counts[stream], count);
}

bool Clock::includes(const Clock &other) const {
  return std::all_of(other.counts.begin(), other.counts.end(), [&](auto entry) {
    auto own = counts.find(entry.first);
    return own != counts.end() && own->second >= entry.second;
  });
}

void Timeline::enqueue(int stream, Clock &clock, Work work) {
  clock.include(host);
  clock.advance(stream);
  pending.push_back({stream, clock, std::move(work)});
}

void Timeline::waitFor(const Clock &clock) {
  host.include(clock);
  std::list<Step> later;
  for (Step &step : std::exchange(pending, {})) {
    if (!host.includes(step.clock)) {
      later.push_back(std::move(step));
      continue;
    }
    step.footprint = std::exchange(step.work, nullptr)();
    checkForRaces(step);
    finished.push_back(std::move(step));
  }
  pending = std::move(later);
  if (pending.empty())
    finished.clear();
}

static bool conflict(Extent first, Extent second) {
  return (first.isWritten || second.isWritten) && first.begin < second.end &&
         second.begin < first.end;
}

void Timeline::checkForRaces(const Step &step) const {
  const Step *previous = nullptr;
  for (const Step &other : finished) {
    if (other.stream == step.stream)
      previous = &other;
    if (step.clock.includes(other.clock))
      continue;
    for (Extent first : other.footprint)
      for (Extent second : step.footprint)
        if (conflict(first, second))
          throw std::runtime_error(
              "race: two streams use the same memory, and neither waits");
  }
  if (!previous)
    return;
  for (Extent second : step.footprint)
    for (Extent first : previous->footprint)
      if (second.isEarly && conflict(first, second))
        throw std::runtime_error("race: a kernel uses memory of the one before "
                                 "it, and has not waited");
}
