//===- ThreadPool.h - Threads for work items --------------------*- C++ -*-===//

#ifndef CCV_RUNTIME_THREADPOOL_H
#define CCV_RUNTIME_THREADPOOL_H

#include <cstdint>
#include <mutex>

struct pthreadpool;

namespace ccv {

using WorkItemFn = void (*)(void *closure, int64_t item);

/// Threads that spin for a while before they sleep: waking one would take
/// longer than a decode step.
class ThreadPool {
public:
  /// The calling thread is one of `numThreads`.
  explicit ThreadPool(unsigned numThreads = getNumAvailableCPUs());
  ThreadPool(const ThreadPool &) = delete;
  ThreadPool &operator=(const ThreadPool &) = delete;
  ~ThreadPool();

  /// The number of CPUs that this process may run on.
  static unsigned getNumAvailableCPUs();

  /// Less than was asked for if the system had no threads to give.
  unsigned getNumThreads() const;

  /// Runs items 0 to `count` - 1 in the default floating-point mode, and waits
  /// for them. While the pool is busy, other callers run their items alone.
  void run(WorkItemFn function, void *closure, int64_t count);

  /// Sends this thread's calls of ccvParallelFor to a pool while it lives.
  class Scope {
  public:
    explicit Scope(ThreadPool &pool);
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    ThreadPool *outer;
  };

private:
  pthreadpool *threads = nullptr;
  std::mutex busy;
};

} // namespace ccv

/// The one function that generated code calls. Outside any Scope, it uses a
/// process-wide pool with a thread for each available CPU.
extern "C" [[gnu::visibility("default")]] void
ccvParallelFor(ccv::WorkItemFn function, void *closure, int64_t count);

#endif // CCV_RUNTIME_THREADPOOL_H
