//===- KernelCache.h - Compile each kernel once -----------------*- C++ -*-===//

#ifndef CCV_ENGINE_KERNELCACHE_H
#define CCV_ENGINE_KERNELCACHE_H

#include "ccv/Engine/Errors.h"
#include "ccv/Engine/Specialization.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

#include <chrono>
#include <map>
#include <mutex>
#include <shared_mutex>

namespace ccv {

/// Loaded kernels by specialization. Safe to use from many threads: one
/// compiles at a time, and holds up none whose kernel is ready.
template <typename Kernel>
class KernelCache {
public:
  struct Entry {
    Kernel kernel;
    double compileSeconds;
  };

  /// Checks `call` and returns its entry, which lives as long as the cache.
  llvm::Expected<const Entry &>
  get(const Call &call,
      llvm::function_ref<llvm::Expected<Kernel>(const Specialization &)>
          compile) {
    if (llvm::Error error = toError(checkCall(call)))
      return error;
    Specialization key = Specialization::get(call);
    if (const Entry *entry = find(key))
      return *entry;
    std::scoped_lock oneAtATime(compiling);
    if (const Entry *entry = find(key))
      return *entry;

    auto start = std::chrono::steady_clock::now();
    llvm::Expected<Kernel> kernel = compile(key);
    if (!kernel)
      return kernel.takeError();
    std::chrono::duration<double> elapsed =
        std::chrono::steady_clock::now() - start;
    std::unique_lock writer(guard);
    return entries.emplace(key, Entry{std::move(*kernel), elapsed.count()})
        .first->second;
  }

  /// Stops at the first failure.
  Status forEach(llvm::function_ref<Status(const Kernel &)> visit) const {
    std::shared_lock reader(guard);
    for (const auto &[key, entry] : entries)
      CCV_TRY(visit(entry.kernel));
    return Status::success();
  }

  size_t size() const {
    std::shared_lock reader(guard);
    return entries.size();
  }

private:
  const Entry *find(const Specialization &key) const {
    std::shared_lock reader(guard);
    auto found = entries.find(key);
    return found == entries.end() ? nullptr : &found->second;
  }

  std::mutex compiling;
  mutable std::shared_mutex guard;
  std::map<Specialization, Entry> entries;
};

} // namespace ccv

#endif // CCV_ENGINE_KERNELCACHE_H
