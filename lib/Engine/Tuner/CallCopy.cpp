//===- CallCopy.cpp - A call on memory of its own -------------------------===//

#include "ccv/Engine/Tuner/CallCopy.h"

#include "ccv/Runtime/Overlap.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/xxhash.h"

#include <cstring>

using namespace ccv;
using namespace llvm;

/// Addresses this far apart share a set of the first cache.
static constexpr int64_t pageBytes = 4096;
/// Fills the outputs, to show an element that is not written. It is no NaN.
static constexpr char filler = 0x5a;

static SmallVector<Operand> listOperandsWithData(const Call &call) {
  return to_vector(make_filter_range(allOperands, [&](Operand operand) {
    return call.buffers[operand] && !call.buffers[operand]->isEmpty();
  }));
}

/// Visits the stretches of adjacent elements in `buffer`, which is not empty.
static void forEachRun(const Buffer &buffer,
                       function_ref<void(char *start, size_t bytes)> visit) {
  struct Step {
    int64_t bytes = 0, count = 1;
  };
  int64_t run = getByteWidth(buffer.type.elementType);
  std::array<Step, ccv::ArrayType::maxRank> steps;
  for (int64_t dim = 0; dim < buffer.type.rank; ++dim)
    if (buffer.strides[dim] != 0)
      steps[dim] = {buffer.strides[dim] * run, buffer.type.shape[dim]};
  sort(steps, [](Step first, Step second) {
    return std::abs(first.bytes) < std::abs(second.bytes);
  });
  for (Step &step : steps)
    if (step.bytes == run)
      run *= std::exchange(step.count, 1);

  for (int64_t i = 0; i < steps[2].count; ++i)
    for (int64_t j = 0; j < steps[1].count; ++j)
      for (int64_t k = 0; k < steps[0].count; ++k)
        visit(static_cast<char *>(buffer.data) + (i * steps[2].bytes) +
                  (j * steps[1].bytes) + (k * steps[0].bytes),
              run);
}

/// Moves the buffers to new memory, in one block where their extents meet.
Error CallCopy::allocate() {
  SmallVector<Operand> operands = listOperandsWithData(call);
  auto getExtent = [&](Operand operand) {
    return Extent(*call.buffers[operand]);
  };
  sort(operands, [&](Operand first, Operand second) {
    return getExtent(first).first < getExtent(second).first;
  });
  for (ArrayRef<Operand> rest = operands; !rest.empty();) {
    Extent whole = getExtent(rest.front());
    size_t count = 1;
    for (; count < rest.size() && getExtent(rest[count]).first <= whole.last;
         ++count)
      whole.last = std::max(whole.last, getExtent(rest[count]).last);

    int64_t start = alignDown(whole.first, pageBytes);
    size_t bytes = whole.last + 1 - start;
    std::error_code failure;
    blocks.emplace_back(sys::Memory::allocateMappedMemory(
        bytes, nullptr, sys::Memory::MF_READ | sys::Memory::MF_WRITE, failure));
    if (failure)
      return createStringError("out of memory for a copy of %zu bytes", bytes);
    for (Operand operand : rest.take_front(count)) {
      void *&data = call.buffers[operand]->data;
      data = static_cast<char *>(blocks.back().base()) +
             (reinterpret_cast<intptr_t>(data) - start);
    }
    rest = rest.drop_front(count);
  }
  return Error::success();
}

Expected<CallCopy> CallCopy::create(const Call &original) {
  CallCopy copy(original);
  if (Error error = copy.allocate())
    return error;
  SmallVector<Operand> operands = listOperandsWithData(original);
  // Inputs come second, since one may be in place.
  for (Operand operand : operands)
    if (getInfo(operand).role == Role::Written)
      forEachRun(*copy.call.buffers[operand], [](char *start, size_t bytes) {
        std::memset(start, filler, bytes);
      });
  for (Operand operand : operands) {
    const Buffer &from = *original.buffers[operand];
    auto *to = static_cast<char *>(copy.call.buffers[operand]->data);
    if (getInfo(operand).role != Role::Written)
      forEachRun(from, [&](char *start, size_t bytes) {
        std::memcpy(to + (start - static_cast<char *>(from.data)), start,
                    bytes);
      });
  }
  for (Operand operand : make_filter_range(operands, isOutput)) {
    std::string &saved = copy.saved[operand].emplace();
    forEachRun(*copy.call.buffers[operand],
               [&](char *start, size_t bytes) { saved.append(start, bytes); });
  }
  return copy;
}

void CallCopy::reset() {
  for (Operand operand : allOperands) {
    if (!saved[operand])
      continue;
    size_t position = 0;
    forEachRun(*call.buffers[operand], [&](char *start, size_t bytes) {
      position += saved[operand]->copy(start, bytes, position);
    });
  }
}

static uint64_t hashBytes(const void *start, size_t bytes) {
  return xxh3_64bits(ArrayRef(static_cast<const uint8_t *>(start), bytes));
}

template <typename Bits>
static uint64_t hashFloats(const char *start, size_t bytes, Bits infinity) {
  constexpr Bits nan = std::numeric_limits<Bits>::max() >> 1;
  const auto *first = reinterpret_cast<const Bits *>(start);
  SmallVector<Bits> floats(first, first + (bytes / sizeof(Bits)));
  for (Bits &bits : floats)
    bits = (bits & nan) > infinity ? nan : bits;
  return hashBytes(floats.data(), bytes);
}

uint64_t CallCopy::hashOutputs() const {
  hash_code hash = 0;
  for (Operand operand : allOperands) {
    if (!saved[operand])
      continue;
    ElementType type = call.buffers[operand]->type.elementType;
    auto hashRun = [&](const char *start, size_t bytes) {
      if (operand != Operand::Output)
        return hashBytes(start, bytes);
      if (type == ElementType::F32)
        return hashFloats<uint32_t>(start, bytes, 0x7f800000);
      return hashFloats<uint16_t>(start, bytes,
                                  type == ElementType::F16 ? 0x7c00 : 0x7f80);
    };
    forEachRun(*call.buffers[operand], [&](char *start, size_t bytes) {
      hash = hash_combine(hash, hashRun(start, bytes));
    });
  }
  return hash;
}
