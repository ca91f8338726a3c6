//===- HugePages.cpp - Fewer page faults in new memory --------------------===//

#include "ccv/Runtime/HugePages.h"

#include <cstdint>

#include <sys/mman.h>

void ccv::adviseHugePages(void *data, size_t bytes) {
  constexpr size_t hugePageBytes = 2 << 20;
  if (bytes < 2 * hugePageBytes)
    return;
  // The memory on either side is not ours to advise on.
  size_t head = -reinterpret_cast<uintptr_t>(data) % hugePageBytes;
  // A system that has none refuses, and no harm is done.
  madvise(static_cast<char *>(data) + head,
          (bytes - head) / hugePageBytes * hugePageBytes, MADV_HUGEPAGE);
}
