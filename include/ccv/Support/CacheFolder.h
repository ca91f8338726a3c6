//===- CacheFolder.h - Where kernels are kept between runs ------*- C++ -*-===//

#ifndef CCV_SUPPORT_CACHEFOLDER_H
#define CCV_SUPPORT_CACHEFOLDER_H

#include <cstdlib>
#include <string>

namespace ccv {

/// Empty if there is to be no cache.
inline std::string getCacheFolder() {
  if (const char *folder = std::getenv("CCV_CACHE_DIR"))
    return folder;
  if (const char *cache = std::getenv("XDG_CACHE_HOME"); cache && *cache == '/')
    return std::string(cache) + "/ccv";
  if (const char *home = std::getenv("HOME"); home && *home == '/')
    return std::string(home) + "/.cache/ccv";
  return {};
}

} // namespace ccv

#endif // CCV_SUPPORT_CACHEFOLDER_H
