//===- Device.cpp - Memory and a clock for the host -----------------------===//

#include "ccv/Engine/Device.h"

#include "llvm/Support/Memory.h"

using namespace ccv;
using namespace llvm;

/// Pages that are never touched take no room.
Expected<std::shared_ptr<char>> Device::allocate(size_t bytes) {
  std::error_code failure;
  auto block = std::make_shared<sys::OwningMemoryBlock>(
      sys::Memory::allocateMappedMemory(
          bytes, nullptr, sys::Memory::MF_READ | sys::Memory::MF_WRITE,
          failure));
  if (failure)
    return createStringError("out of memory for a copy of %zu bytes", bytes);
  return std::shared_ptr<char>(block, static_cast<char *>(block->base()));
}

Error Device::copy(void *to, const void *from, size_t bytes) {
  std::copy_n(static_cast<const char *>(from), bytes, static_cast<char *>(to));
  return Error::success();
}

Expected<double> Device::time(function_ref<Error()> work) {
  return timeRepeats(1, work);
}

Expected<TimedFn> Device::record(size_t, WorkFn work) {
  return [work = std::move(work)](int64_t repeats) {
    return timeRepeats(repeats, [&] { return work(0); });
  };
}
