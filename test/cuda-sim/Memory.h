//===- Memory.h - Device memory, with exact bounds --------------*- C++ -*-===//

#ifndef CCV_TEST_CUDA_SIM_MEMORY_H
#define CCV_TEST_CUDA_SIM_MEMORY_H

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace ccv::sim {

struct Allocation {
  uint64_t address = 0;
  size_t size = 0;
  char *host = nullptr;
  /// No other device reaches it, even if it is managed.
  int device = 0;

  bool contains(uint64_t first, size_t bytes) const {
    return first >= address && bytes <= size && first - address <= size - bytes;
  }
};

/// The addresses from `begin` up to `end`, which a piece of work has touched
/// some of.
struct Extent {
  uint64_t begin = UINT64_MAX, end = 0;
  bool isWritten = false;
  /// Whether it did so before it waited for the work ahead of it.
  bool isEarly = false;
};

using Footprint = std::vector<Extent>;

class Memory {
public:
  /// Returns 0 if there is no room. Unless the memory is managed, its address
  /// is one that the host faults on.
  uint64_t allocate(size_t bytes, int device, bool isManaged);
  /// Returns false if `address` is not the start of an allocation.
  bool free(uint64_t address);

  /// Returns the allocation that holds all of these bytes, or null.
  const Allocation *find(uint64_t address, size_t bytes) const;
  /// Returns where the host can reach them, or null.
  char *translate(uint64_t address, size_t bytes) const;

  bool isUsedBy(int device) const;

private:
  std::map<uint64_t, Allocation> allocations;
};

} // namespace ccv::sim

#endif // CCV_TEST_CUDA_SIM_MEMORY_H
