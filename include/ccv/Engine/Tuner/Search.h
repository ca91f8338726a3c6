//===- Search.h - Find the fastest CPU schedule -----------------*- C++ -*-===//

#ifndef CCV_ENGINE_TUNER_SEARCH_H
#define CCV_ENGINE_TUNER_SEARCH_H

#include "ccv/Engine/Tuner/Tuning.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace ccv {

/// Returns what times a schedule, or an empty function to skip it.
using PrepareFn =
    llvm::function_ref<llvm::Expected<TimedFn>(const std::string &schedule)>;

/// Changes one field at a time, from `start` on, until no change is clearly
/// faster or the time is up. `start` must not be skipped.
llvm::Expected<Tuning> searchSchedules(const std::string &start,
                                       PrepareFn prepare,
                                       const TuningOptions &options);

} // namespace ccv

#endif // CCV_ENGINE_TUNER_SEARCH_H
