//===- ScheduleSpace.h - The schedules that the tuner tries -----*- C++ -*-===//

#ifndef CCV_ENGINE_TUNER_SCHEDULESPACE_H
#define CCV_ENGINE_TUNER_SCHEDULESPACE_H

#include "ccv/Engine/Compiler.h"

namespace ccv {

/// Schedules are text here, and equal ones are spelled alike.
class ScheduleSpace {
public:
  /// The target of `options` must be one that exists.
  ScheduleSpace(const Specialization &kernel, const CompileOptions &options);

  /// Returns what the generator picks by itself.
  std::string getDefault() const;

  /// Returns those to try against `best`, the most promising first. Each gives
  /// the bits of the default, and fits the stack that it does.
  std::vector<std::string> listRivals(llvm::StringRef best) const;

private:
  Source source;
  std::string cpu;
  /// The 90 of sm_90, or 0 for a CPU.
  int architecture = 0;
};

} // namespace ccv

#endif // CCV_ENGINE_TUNER_SCHEDULESPACE_H
