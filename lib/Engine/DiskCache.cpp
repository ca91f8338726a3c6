//===- DiskCache.cpp - Compiled kernels between runs ----------------------===//
//
// An entry is a digest of its key and its code, followed by the code.
//
//===----------------------------------------------------------------------===//

#include "ccv/Engine/DiskCache.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SHA256.h"
#include "llvm/Support/raw_ostream.h"

#include <unistd.h>

using namespace ccv;
using namespace llvm;
namespace fs = llvm::sys::fs;

/// A hash of ccv's sources, so that no two builds that differ share an entry.
static constexpr StringLiteral fingerprint =
#include "Fingerprint.inc"
    ;

static std::string getDigest(StringRef key, StringRef code = "") {
  SHA256 hash;
  for (StringRef part :
       std::array<StringRef, 4>{fingerprint, LLVM_VERSION_STRING, key, code}) {
    hash.update(utostr(part.size()) + ":");
    hash.update(part);
  }
  return toHex(hash.final(), /*LowerCase=*/true);
}

/// An entry is code that will run, so nobody else may be able to write it.
static std::optional<fs::file_status> getStatusIfOurs(StringRef path) {
  fs::file_status status;
  if (fs::status(path, status) || status.getUser() != geteuid() ||
      (status.permissions() & (fs::group_write | fs::others_write)))
    return std::nullopt;
  return status;
}

DiskCache::DiskCache(std::string given, uint64_t maxBytes)
    : folder(std::move(given)), maxBytes(maxBytes) {
  SmallString<128> expanded;
  fs::expand_tilde(folder, expanded);
  folder = expanded.str();
}

std::string DiskCache::getPath(StringRef key) const {
  // pruneCache deletes only files that have this prefix.
  return folder + "/llvmcache-" + getDigest(key);
}

std::optional<std::string> DiskCache::find(StringRef key) const {
  if (folder.empty() || !getStatusIfOurs(folder))
    return std::nullopt;
  std::string path = getPath(key);
  std::optional<fs::file_status> status = getStatusIfOurs(path);
  if (!status || !is_regular_file(*status) || status->getSize() > maxBytes)
    return std::nullopt;
  // A mapping would fault if the file were cut short meanwhile.
  auto entry = MemoryBuffer::getFileAsStream(path);
  if (!entry)
    return std::nullopt;
  auto [digest, code] = (*entry)->getBuffer().split('\n');
  if (digest != getDigest(key, code))
    return std::nullopt;
  return code.str();
}

void DiskCache::insert(StringRef key, StringRef code) const {
  // A function with large constants would push out all else.
  if (folder.empty() || code.size() > maxBytes / 2 ||
      fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all) ||
      !getStatusIfOurs(folder))
    return;

  // fs::TempFile would install signal handlers in the host program.
  std::string path = getPath(key);
  SmallString<128> partial;
  int descriptor = -1;
  if (fs::createUniqueFile(path + ".%%%%%%%%", descriptor, partial, fs::OF_None,
                           fs::owner_read | fs::owner_write))
    return;
  raw_fd_ostream file(descriptor, /*shouldClose=*/true);
  file << getDigest(key, code) << '\n' << code;
  file.close();
  if (file.has_error() || fs::rename(partial, path))
    std::ignore = fs::remove(partial);
  file.clear_error();

  CachePruningPolicy policy;
  policy.Interval = policy.Expiration = std::chrono::seconds(0);
  policy.MaxSizeBytes = maxBytes;
  // With a percentage, pruneCache aborts if it cannot measure the disk.
  policy.MaxSizePercentageOfAvailableSpace = 0;
  pruneCache(folder, policy);
}
