//===- Benchmark.h - Time a kernel beside a copy ----------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_BENCHMARK_H
#define CCV_TOOLS_CCV_RUN_BENCHMARK_H

#include "ccv/Engine/Tuner/Tuning.h"
#include "llvm/ADT/ArrayRef.h"

namespace ccv {

struct Timing {
  /// The medians for one call of the kernel, and for one copy.
  double seconds = 0;
  double copySeconds = 0;
  double compileSeconds = 0;
};

/// Samples all in turns, so that a noisy machine slows them alike. The quickest
/// of the copies counts.
llvm::Expected<Timing> timeBeside(const TimedFn &kernel,
                                  llvm::ArrayRef<TimedFn> copies,
                                  double compileSeconds);

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_BENCHMARK_H
