//===- ThreadPool.cpp - The process's worker threads ----------------------===//
//
// Waking a thread takes longer than a decode step, so workers spin between
// jobs. They soon sleep, since the host has threads of its own to run. A job
// never waits for a worker that has not joined it, so a worker that is asleep,
// descheduled or could not be created costs nothing.
//
//===----------------------------------------------------------------------===//

#include "ThreadPool.h"
#include "ccv/Runtime/Executor.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <new>
#include <thread>

#include <pthread.h>

using namespace ccv;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

static constexpr Clock::duration spinTime = 100us;
/// With less work left than this, a sleeping worker would come too late.
static constexpr Clock::duration wakeTime = 50us;
static constexpr size_t cacheLineBytes = 64;

/// Returns whether `isDone` came true within the time to spin.
template <typename Predicate>
static bool spinUntil(Predicate isDone) {
  if (isDone())
    return true;
  for (Clock::time_point end = Clock::now() + spinTime; Clock::now() < end;)
    for (int i = 0; i < 16; ++i) {
      if (isDone())
        return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
  return false;
}

namespace {

/// Tells workers which job there is, and the caller who is still in it.
struct alignas(uint64_t) Door {
  uint32_t job = 0;
  /// Threads with a lower number may enter. 0 once the job has run out.
  uint16_t limit = 0;
  uint16_t inside = 0;
};

/// A thread starts on the same share of each job, whose data its cache may
/// still hold, and then helps with the others.
struct alignas(cacheLineBytes) Share {
  std::atomic<int64_t> next = 0;
  int64_t end = 0;
};

class ThreadPool {
public:
  /// Returns false, having run nothing, if another job is running.
  bool tryRun(CcvTask newTask, void *newClosure, int64_t count,
              unsigned numThreads) {
    if (isBusy.exchange(true, std::memory_order_acquire))
      return false;
    task = newTask;
    closure = newClosure;
    numShares = numThreads;
    for (unsigned i = 0; i < numShares; ++i) {
      shares[i].next.store(count * i / numShares, std::memory_order_relaxed);
      shares[i].end = count * (i + 1) / numShares;
    }
    door = Door{++numJobs, static_cast<uint16_t>(numThreads)};
    lead(count);

    updateDoor([](Door &state) { state.limit = 0; });
    while (!spinUntil([&] { return door.load().inside == 0; }))
      std::this_thread::yield();
    lastEnd = Clock::now();
    isBusy.store(false, std::memory_order_release);
    return true;
  }

private:
  /// Does the caller's part, and brings in the workers once that would pay: for
  /// a long job, or for one of many in quick succession.
  void lead(int64_t count) {
    Clock::time_point start = Clock::now();
    bool isShared = start - lastEnd < spinTime;
    if (isShared)
      summonWorkers();
    int64_t done = 0;
    runItems(0, [&] {
      if (isShared || ++done == count)
        return;
      isShared = (Clock::now() - start) / done * (count - done) > wakeTime;
      if (isShared)
        summonWorkers();
    });
  }

  template <typename Fn>
  void runItems(unsigned thread, Fn afterEach) {
    for (unsigned i = 0; i < numShares; ++i) {
      Share &share = shares[(thread + i) % numShares];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        int64_t item = share.next.fetch_add(1, std::memory_order_relaxed);
        if (item >= share.end)
          break;
        task(closure, item);
        afterEach();
      }
    }
  }

  void summonWorkers() {
    while (numWorkers + 1 < numShares && startWorker())
      ++numWorkers;
    if (lowestSleeper >= numShares)
      return;
    std::scoped_lock lock(bed);
    lowestSleeper = Executor::maxThreads;
    alarm.notify_all();
  }

  bool startWorker() {
    // Signals are for the host's threads. A new thread inherits the mask.
    sigset_t all, old;
    sigfillset(&all);
    for (int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV})
      sigdelset(&all, fault);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pthread_t thread;
    auto start = [](void *pool) -> void * {
      static_cast<ThreadPool *>(pool)->serve();
    };
    bool isStarted = pthread_create(&thread, nullptr, start, this) == 0;
    pthread_sigmask(SIG_SETMASK, &old, nullptr);
    if (isStarted) {
      pthread_setname_np(thread, "ccv-worker");
      pthread_detach(thread);
    }
    return isStarted;
  }

  [[noreturn]] void serve() {
    unsigned thread = ++numServing;
    uint32_t lastJob = 0;
    auto mayEnter = [&](Door state) {
      return state.job != lastJob && thread < state.limit;
    };
    while (true) {
      if (!spinUntil([&] { return mayEnter(door); })) {
        std::unique_lock lock(bed);
        lowestSleeper = std::min<unsigned>(lowestSleeper, thread);
        if (!mayEnter(door))
          alarm.wait(lock);
        continue;
      }
      Door state = door;
      if (!mayEnter(state) ||
          !door.compare_exchange_strong(
              state, {state.job, state.limit,
                      static_cast<uint16_t>(state.inside + 1)}))
        continue;
      lastJob = state.job;
      runItems(thread, [] {});
      updateDoor([](Door &state) { --state.inside; });
    }
  }

  template <typename Fn>
  void updateDoor(Fn change) {
    Door old = door;
    Door changed;
    do {
      change(changed = old);
    } while (!door.compare_exchange_weak(old, changed));
  }

  // The job, which changes only while the door is shut and nobody is inside.
  alignas(cacheLineBytes) std::atomic<Door> door = Door();
  CcvTask task = nullptr;
  void *closure = nullptr;
  unsigned numShares = 0;
  std::array<Share, Executor::maxThreads> shares;

  // For the caller that holds `isBusy`.
  std::atomic<bool> isBusy = false;
  uint32_t numJobs = 0;
  unsigned numWorkers = 0;
  Clock::time_point lastEnd;

  std::atomic<unsigned> numServing = 0;
  std::atomic<unsigned> lowestSleeper = Executor::maxThreads;
  std::mutex bed;
  std::condition_variable alarm;
};

} // namespace

/// Is never destroyed, so that no order of destructors at exit can matter.
static std::atomic<ThreadPool *> processPool = nullptr;

/// A forked child has none of the threads, and starts again.
[[maybe_unused]] static const int forkHandler =
    pthread_atfork(nullptr, nullptr, [] { processPool = nullptr; });

/// Returns null if there is no memory for a pool.
static ThreadPool *getProcessPool() {
  if (ThreadPool *pool = processPool; !pool) {
    auto *created = new (std::nothrow) ThreadPool();
    if (!processPool.compare_exchange_strong(pool, created))
      delete created;
  }
  return processPool;
}

void ccv::runOnThreadPool(CcvTask task, void *closure, int64_t count,
                          unsigned numThreads) {
  numThreads = std::min<int64_t>({numThreads, count, Executor::maxThreads});
  ThreadPool *pool = numThreads > 1 ? getProcessPool() : nullptr;
  if (pool && pool->tryRun(task, closure, count, numThreads))
    return;
  for (int64_t item = 0; item < count; ++item)
    task(closure, item);
}
