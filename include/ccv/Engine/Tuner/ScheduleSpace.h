//===- ScheduleSpace.h - The CPU schedules to try ---------------*- C++ -*-===//

#ifndef CCV_ENGINE_TUNER_SCHEDULESPACE_H
#define CCV_ENGINE_TUNER_SCHEDULESPACE_H

#include "ccv/Contract/Specialization.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace ccv {

/// A value for one field of a `#ccv.cpu_schedule`.
struct ScheduleChange {
  llvm::StringRef field, value;
};

/// Returns those that are worth trying, the most promising first.
std::vector<ScheduleChange> listScheduleChanges();

// Schedules are text here, and equal ones are spelled alike.

/// Returns what `ccv-cpu-choose-schedule` picks.
llvm::Expected<std::string> getDefaultSchedule(const Specialization &kernel,
                                               const std::string &cpu);

/// Returns nothing if the result does not verify.
std::optional<std::string> applyChange(llvm::StringRef schedule,
                                       ScheduleChange change);

} // namespace ccv

#endif // CCV_ENGINE_TUNER_SCHEDULESPACE_H
