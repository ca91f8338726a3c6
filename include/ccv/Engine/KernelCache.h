//===- KernelCache.h - Loaded kernels by specialization ---------*- C++ -*-===//

#ifndef CCV_ENGINE_KERNELCACHE_H
#define CCV_ENGINE_KERNELCACHE_H

#include "ccv/Engine/DiskCache.h"
#include "ccv/Runtime/Specialization.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

#include <atomic>
#include <chrono>
#include <mutex>

namespace ccv {

/// Is held while the process compiles or loads a kernel. A fork waits for it,
/// so that the child finds none of LLVM's locks taken.
std::unique_lock<std::mutex> lockCompiler();

struct KernelCounts {
  int64_t compiled = 0, fromDisk = 0;
};

/// Safe to use from many threads. A kernel that is ready is found with no lock.
template <typename Kernel>
class KernelCache {
public:
  struct Entry {
    Specialization specialization;
    Kernel kernel;
    /// What it took to compile or read it, and to load it.
    double seconds;
    const Entry *next;
  };

  using CompileFn = llvm::function_ref<llvm::Expected<std::string>()>;
  using LoadFn = llvm::function_ref<llvm::Expected<Kernel>(llvm::StringRef)>;

  /// `target` names all but the specialization that the code depends on.
  KernelCache(std::string folder, std::string target)
      : disk(std::move(folder)), target(std::move(target)) {}
  KernelCache(const KernelCache &) = delete;
  KernelCache &operator=(const KernelCache &) = delete;
  ~KernelCache() {
    for (const Entry *entry : buckets)
      while (entry)
        delete std::exchange(entry, entry->next);
  }

  /// The entry lives as long as the cache.
  llvm::Expected<const Entry &> get(const Specialization &specialization,
                                    CompileFn compile, LoadFn load) {
    std::string_view key = specialization.getBytes();
    Bucket &bucket = buckets[std::hash<std::string_view>()(key) % numBuckets];
    if (const Entry *entry = find(bucket, key))
      return *entry;
    std::unique_lock lock = lockCompiler();
    if (const Entry *entry = find(bucket, key))
      return *entry;

    auto start = std::chrono::steady_clock::now();
    llvm::Expected<std::string> code = getCode(std::string(key), compile);
    llvm::Expected<Kernel> kernel = code ? load(*code) : code.takeError();
    if (!kernel)
      return kernel.takeError();
    std::chrono::duration<double> elapsed =
        std::chrono::steady_clock::now() - start;
    bucket = new Entry{specialization, *kernel, elapsed.count(), bucket};
    return *bucket;
  }

  /// Replaces the code on disk, but no kernel that is loaded. Returns whether
  /// it is there now.
  bool store(const Specialization &specialization, llvm::StringRef code) const {
    std::string key = std::string(specialization.getBytes()) + target;
    disk.insert(key, code);
    return disk.find(key) == code;
  }

  /// Stops at the first failure.
  Status forEach(llvm::function_ref<Status(const Kernel &)> visit) const {
    for (const Entry *entry : buckets)
      for (; entry; entry = entry->next)
        CCV_TRY(visit(entry->kernel));
    return Status::success();
  }

  KernelCounts getCounts() const { return {numCompiled, numFromDisk}; }

private:
  /// A list that only ever grows, at its front.
  using Bucket = std::atomic<const Entry *>;
  static constexpr size_t numBuckets = 64;

  static const Entry *find(const Entry *entry, std::string_view key) {
    while (entry && entry->specialization.getBytes() != key)
      entry = entry->next;
    return entry;
  }

  llvm::Expected<std::string> getCode(const std::string &key,
                                      CompileFn compile) {
    if (std::optional<std::string> code = disk.find(key + target)) {
      ++numFromDisk;
      return std::move(*code);
    }
    llvm::Expected<std::string> code = compile();
    if (code) {
      ++numCompiled;
      disk.insert(key + target, *code);
    }
    return code;
  }

  DiskCache disk;
  std::string target;
  std::array<Bucket, numBuckets> buckets = {};
  std::atomic<int64_t> numCompiled = 0, numFromDisk = 0;
};

} // namespace ccv

#endif // CCV_ENGINE_KERNELCACHE_H
