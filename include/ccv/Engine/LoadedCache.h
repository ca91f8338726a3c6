//===- LoadedCache.h - The executables that an engine keeps loaded *- C++
//-*-===//

#ifndef CCV_ENGINE_LOADEDCACHE_H
#define CCV_ENGINE_LOADEDCACHE_H

#include "ccv/Contract/Status.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Error.h"

#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <mutex>

namespace ccv {

/// Is held while the process compiles or loads a kernel. A fork waits for it,
/// so that the child finds none of LLVM's locks taken.
std::unique_lock<std::mutex> lockCompiler();

/// How many kernels an engine keeps loaded, besides those in use.
inline constexpr size_t defaultMaxKernels = 256;

/// A `Kernel` is anything that is loaded from code. Safe to use from many
/// threads. A kernel that is ready is found with no lock.
template <typename Kernel>
class LoadedCache {
  /// Makes `users` negative, however many threads try the entry meanwhile.
  static constexpr int64_t vacant = INT64_MIN / 2;

  /// Is reused but never freed, so a thread may look at one that is changing.
  struct Entry {
    /// Only a user may read the fields that are not atomic.
    std::atomic<int64_t> users = vacant;
    /// The value of `numLoads` at its last use.
    std::atomic<uint64_t> lastUse = 0;
    std::atomic<size_t> hash = 0;
    std::atomic<Entry *> next = nullptr;
    /// Then it gets no new users, and waits to be unloaded like any other.
    std::atomic<bool> isReplaced = false;
    std::string key;
    Kernel kernel = {};
    double seconds = 0;
  };

public:
  /// Keeps a kernel loaded while it lives.
  class Lease {
  public:
    const Kernel &getKernel() const { return entry->kernel; }
    /// What it took to compile or read the kernel, and to load it.
    double getSeconds() const { return entry->seconds; }
    /// Keeps the kernel loaded for as long as the cache lives.
    void pin() const { ++entry->users; }

  private:
    friend LoadedCache;
    explicit Lease(Entry &used) : entry(&used) {}

    struct Release {
      void operator()(Entry *used) const { --used->users; }
    };
    std::unique_ptr<Entry, Release> entry;
  };

  using CompileFn = llvm::function_ref<llvm::Expected<std::string>()>;
  using LoadFn = llvm::function_ref<llvm::Expected<Kernel>(llvm::StringRef)>;
  using UnloadFn = llvm::function_ref<llvm::Error(const Kernel &)>;

  explicit LoadedCache(size_t maxKernels) : maxKernels(maxKernels) {}

  /// Makes room for a new kernel by unloading those that have gone unused the
  /// longest, unless `unload` is null. One that fails to unload stays.
  llvm::Expected<Lease> get(std::string_view key, CompileFn compile,
                            LoadFn load, UnloadFn unload) {
    size_t hash = std::hash<std::string_view>()(key);
    if (std::optional<Lease> lease = find(key, hash))
      return std::move(*lease);
    std::unique_lock lock = lockCompiler();
    if (std::optional<Lease> lease = find(key, hash))
      return std::move(*lease);

    auto start = std::chrono::steady_clock::now();
    llvm::Expected<std::string> code = compile();
    if (!code)
      return code.takeError();
    std::scoped_lock changing(changes);
    if (unload)
      if (llvm::Error error = makeRoom(unload))
        return error;
    Entry &entry = getVacantEntry();
    if (llvm::Error error = load(*code).moveInto(entry.kernel))
      return error;
    std::chrono::duration<double> elapsed =
        std::chrono::steady_clock::now() - start;
    entry.seconds = elapsed.count();
    entry.key = key;
    entry.hash = hash;
    entry.isReplaced = false;
    entry.lastUse = numLoads++;
    entry.next = getBucket(hash).load();
    entry.users += 1 - vacant;
    getBucket(hash) = &entry;
    return Lease(entry);
  }

  /// Has the next `get` compile anew. A lease on the old kernel stays good. The
  /// caller must hold the compiler's lock.
  void forgetAll(llvm::function_ref<bool(const Kernel &)> isStale) {
    for (Entry &entry : entries)
      if (entry.users >= 0 && isStale(entry.kernel))
        entry.isReplaced = true;
  }

  /// Stops at the first failure.
  Status forEach(llvm::function_ref<Status(const Kernel &)> visit) const {
    std::scoped_lock lock(changes);
    for (const Entry &entry : entries)
      if (entry.users >= 0)
        CCV_TRY(visit(entry.kernel));
    return Status::success();
  }

private:
  using Link = std::atomic<Entry *>;

  Link &getBucket(size_t hash) { return buckets[hash % buckets.size()]; }

  /// May miss a kernel while another thread holds the compiler's lock.
  std::optional<Lease> find(std::string_view key, size_t hash) {
    for (Entry *entry = getBucket(hash); entry; entry = entry->next) {
      if (entry->hash != hash)
        continue;
      bool isLoaded = entry->users++ >= 0;
      Lease lease(*entry);
      if (!isLoaded || entry->isReplaced || entry->key != key)
        continue;
      entry->lastUse.store(numLoads, std::memory_order_relaxed);
      return lease;
    }
    return std::nullopt;
  }

  llvm::Error makeRoom(UnloadFn unload) {
    while (true) {
      Entry *oldest = nullptr;
      size_t numIdle = 0;
      for (Entry &entry : entries) {
        if (entry.users != 0)
          continue;
        ++numIdle;
        if (!oldest || entry.lastUse < oldest->lastUse)
          oldest = &entry;
      }
      if (!oldest || numIdle < maxKernels)
        return llvm::Error::success();
      if (int64_t idle = 0;
          !oldest->users.compare_exchange_strong(idle, vacant))
        continue;
      // Also if unloading throws.
      llvm::scope_exit restore([&] { oldest->users -= vacant; });
      if (llvm::Error error = unload(oldest->kernel))
        return error;
      restore.release();
      Link *link = &getBucket(oldest->hash);
      while (*link != oldest)
        link = &link->load()->next;
      *link = oldest->next.load();
    }
  }

  Entry &getVacantEntry() {
    for (Entry &entry : entries)
      if (entry.users < 0)
        return entry;
    return entries.emplace_back();
  }

  size_t maxKernels;
  /// Is held while a kernel is loaded or unloaded, but not while it compiles.
  mutable std::mutex changes;
  std::deque<Entry> entries;
  /// Lists of the entries that have a kernel.
  std::array<Link, 64> buckets = {};
  std::atomic<uint64_t> numLoads = 0;
};

} // namespace ccv

#endif // CCV_ENGINE_LOADEDCACHE_H
