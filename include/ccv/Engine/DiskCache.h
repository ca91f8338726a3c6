//===- DiskCache.h - Compiled kernels between runs --------------*- C++ -*-===//

#ifndef CCV_ENGINE_DISKCACHE_H
#define CCV_ENGINE_DISKCACHE_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace ccv {

/// A folder of code, by key and by the version of the compiler. Many processes
/// may share it. It never fails: whatever goes wrong is a miss.
class DiskCache {
public:
  static constexpr uint64_t defaultMaxBytes = 64 << 20;

  /// With no folder, it keeps nothing. A `~` at its start is the user's home.
  explicit DiskCache(std::string given, uint64_t maxBytes = defaultMaxBytes);

  std::optional<std::string> find(llvm::StringRef key) const;
  /// Drops the entries that were used least recently, to stay in its size.
  void insert(llvm::StringRef key, llvm::StringRef code) const;

private:
  std::string getPath(llvm::StringRef key) const;

  std::string folder;
  uint64_t maxBytes;
};

} // namespace ccv

#endif // CCV_ENGINE_DISKCACHE_H
