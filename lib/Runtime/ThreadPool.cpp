//===- ThreadPool.cpp - Threads for work items ----------------------------===//

#include "ccv/Runtime/ThreadPool.h"

#include "DefaultFloatMode.h"

#include <algorithm>
#include <thread>
#include <utility>

#include <pthreadpool.h>
#include <sched.h>

using namespace ccv;

static thread_local ThreadPool *currentPool = nullptr;

ThreadPool::ThreadPool(unsigned numThreads) {
  if (numThreads > 1)
    threads = pthreadpool_create(numThreads);
}

ThreadPool::~ThreadPool() { pthreadpool_destroy(threads); }

unsigned ThreadPool::getNumAvailableCPUs() {
#ifdef __linux__
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
    return CPU_COUNT(&cpus);
#endif
  return std::max(std::thread::hardware_concurrency(), 1U);
}

unsigned ThreadPool::getNumThreads() const {
  return pthreadpool_get_threads_count(threads);
}

void ThreadPool::run(WorkItemFn function, void *closure, int64_t count) {
  struct Job {
    WorkItemFn function;
    void *closure;
  } job{function, closure};
  auto runItem = [](void *context, size_t item) {
    const Job &job = *static_cast<const Job *>(context);
    DefaultFloatMode mode;
    job.function(job.closure, static_cast<int64_t>(item));
  };

  std::unique_lock lock(busy, std::defer_lock);
  bool isShared = threads && count > 1 && lock.try_lock();
  pthreadpool_parallelize_1d(isShared ? threads : nullptr, runItem, &job, count,
                             /*flags=*/0);
}

ThreadPool::Scope::Scope(ThreadPool &pool)
    : outer(std::exchange(currentPool, &pool)) {}

ThreadPool::Scope::~Scope() { currentPool = outer; }

static ThreadPool &getProcessPool() {
  static ThreadPool pool;
  return pool;
}

void ccvParallelFor(WorkItemFn function, void *closure, int64_t count) {
  (currentPool ? *currentPool : getProcessPool()).run(function, closure, count);
}
