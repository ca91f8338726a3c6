//===- Search.h - Find the fastest CPU schedule -----------------*- C++ -*-===//

#ifndef CCV_ENGINE_TUNER_SEARCH_H
#define CCV_ENGINE_TUNER_SEARCH_H

#include "ccv/Engine/Tuner/Tuning.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace ccv {

/// Returns what times a schedule, or an empty function to skip it.
using PrepareFn =
    llvm::function_ref<llvm::Expected<TimedFn>(const std::string &schedule)>;

/// Returns the schedules to try against the best so far.
using RivalsFn =
    llvm::function_ref<std::vector<std::string>(llvm::StringRef best)>;

/// Goes from `start` to any rival that is clearly faster, until none is or the
/// time is up. `start` must not be skipped.
llvm::Expected<Tuning> searchSchedules(const std::string &start,
                                       RivalsFn listRivals, PrepareFn prepare,
                                       const TuningOptions &options);

} // namespace ccv

#endif // CCV_ENGINE_TUNER_SEARCH_H
