//===- Memory.cpp - Device memory, with exact bounds ----------------------===//

#include "Memory.h"

#include <algorithm>
#include <cstring>

#include <sys/mman.h>

using namespace ccv::sim;

/// Keeps an access just past one allocation out of the next.
static constexpr size_t gapBytes = 1 << 16;
/// No user-space address has this bit.
static constexpr uint64_t deviceOnlyBit = uint64_t{1} << 55;

uint64_t Memory::allocate(size_t bytes, int device, bool isManaged) {
  void *host = mmap(nullptr, bytes + gapBytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (host == MAP_FAILED)
    return 0;
  auto address = reinterpret_cast<uint64_t>(host);
  if (!isManaged) {
    address |= deviceOnlyBit;
    std::memset(host, 0xff, bytes);
  }
  allocations[address] = {address, bytes, static_cast<char *>(host), device};
  return address;
}

bool Memory::free(uint64_t address) {
  auto node = allocations.extract(address);
  if (node)
    munmap(node.mapped().host, node.mapped().size + gapBytes);
  return !node.empty();
}

bool Memory::isUsedBy(int device) const {
  return std::any_of(
      allocations.begin(), allocations.end(),
      [&](const auto &entry) { return entry.second.device == device; });
}

const Allocation *Memory::find(uint64_t address, size_t bytes) const {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin())
    return nullptr;
  const Allocation &allocation = std::prev(after)->second;
  return allocation.contains(address, bytes) ? &allocation : nullptr;
}

char *Memory::translate(uint64_t address, size_t bytes) const {
  const Allocation *allocation = find(address, bytes);
  return allocation ? allocation->host + (address - allocation->address)
                    : nullptr;
}
