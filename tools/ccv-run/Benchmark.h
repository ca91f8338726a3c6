//===- Benchmark.h - Time a kernel beside a copy ----------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_BENCHMARK_H
#define CCV_TOOLS_CCV_RUN_BENCHMARK_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace ccv {

struct Timing {
  /// The medians for one call of the kernel, and for one copy.
  double seconds = 0;
  double copySeconds = 0;
  double compileSeconds = 0;
};

/// Does something the given number of times, and returns the seconds it took.
using TimedFn = llvm::function_ref<llvm::Expected<double>(int64_t repeats)>;

/// Samples the two in turns, so that a noisy machine slows both alike.
llvm::Expected<Timing> timeInterleaved(TimedFn kernel, TimedFn copy);

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_BENCHMARK_H
