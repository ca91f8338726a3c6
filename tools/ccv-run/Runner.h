//===- Runner.h - An engine and its device ----------------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_RUNNER_H
#define CCV_TOOLS_CCV_RUN_RUNNER_H

#include "Benchmark.h"
#include "Flags.h"
#include "ccv/Engine/CallCopy.h"
#include "ccv/Engine/Engine.h"

namespace ccv {

/// The methods take calls whose buffers are on the host.
struct Runner {
  /// For CUDA it takes the first visible GPU, and names it on standard error.
  static llvm::Expected<Runner> create(const Flags &flags);

  llvm::Error run(const Call &call) const;
  /// Times a call that has already run. May overwrite its outputs.
  llvm::Expected<Timing> benchmark(const Call &call) const;
  llvm::Expected<Tuning> tune(const Call &call,
                              const TuningOptions &options) const;

  std::unique_ptr<Device> device;
  std::unique_ptr<Engine> engine;
};

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_RUNNER_H
