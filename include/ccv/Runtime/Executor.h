//===- Executor.h - Where work items run ------------------------*- C++ -*-===//

#ifndef CCV_RUNTIME_EXECUTOR_H
#define CCV_RUNTIME_EXECUTOR_H

#include "ccv-c/Types.h"
#include "ccv/Runtime/CUDA/Driver.h"

namespace ccv {

/// Where a call runs: on some of ccv's own threads or the host program's, and
/// on a GPU in a stream.
struct Executor {
  static constexpr unsigned maxThreads = 1024;

  /// The CPUs that this thread may run on, within its container's limit.
  static unsigned getNumAvailableCPUs();

  /// `numThreads`, but no more than there are available CPUs.
  unsigned getNumOwnThreads() const;

  /// Runs items 0 to `count` - 1 in the default floating-point mode, and waits
  /// for them.
  void run(CcvTask task, void *closure, int64_t count) const;

  /// Sends this thread's calls of ccvParallelFor to an executor while it lives.
  class Scope {
  public:
    explicit Scope(const Executor &executor);
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    const Executor *outer;
  };

  /// Counts the calling thread. 0 means one for each available CPU.
  unsigned numThreads = 0;
  /// If set, takes the place of ccv's threads.
  CcvParallelFor parallelFor = nullptr;
  void *context = nullptr;
  cuda::Stream stream = nullptr;
};

} // namespace ccv

/// The one function that generated code calls. Outside any Scope, it uses a
/// thread for each available CPU.
extern "C" void ccvParallelFor(CcvTask task, void *closure, int64_t count);

#endif // CCV_RUNTIME_EXECUTOR_H
