//===- CallCopy.cpp - A call's operands in other memory -------------------===//

#include "ccv/Engine/CallCopy.h"

#include "ccv/Runtime/Overlap.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/xxhash.h"

#include <cstring>

using namespace ccv;
using namespace llvm;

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

/// Operands whose extents meet get one block.
Expected<CallCopy> CallCopy::allocate(const Call &original, Device &device) {
  CallCopy copy(original);
  SmallVector<Operand> operands = listOperandsWithData(original);
  auto getExtent = [&](Operand operand) {
    return Extent(*original.buffers[operand]);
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

    int64_t start = alignDown(whole.first, device.getAlignment());
    if (Error error = device.allocate(whole.last + 1 - start)
                          .moveInto(copy.blocks.emplace_back()))
      return error;
    for (Operand operand : rest.take_front(count)) {
      void *&data = copy.call.buffers[operand]->data;
      data =
          copy.blocks.back().get() + (reinterpret_cast<intptr_t>(data) - start);
    }
    rest = rest.drop_front(count);
  }
  return copy;
}

Expected<CallCopy> CallCopy::create(const Call &original, Device &device) {
  Expected<CallCopy> copy = allocate(original, device);
  if (copy)
    if (Error error = copyOperands(original, copy->call,
                                   original.buffers.getPresent(), device))
      return error;
  return copy;
}

Error ccv::copyOperands(const Call &from, const Call &to, OperandSet operands,
                        Device &device) {
  for (Operand operand : operands) {
    const std::optional<Buffer> &source = from.buffers[operand];
    if (!source || source->isEmpty())
      continue;
    const Buffer &target = *to.buffers[operand];
    // The host's gaps may not be there, and a GPU is slow to start a copy.
    if (device.isHost())
      forEachRun(*source, [&](char *start, size_t bytes) {
        std::memcpy(static_cast<char *>(target.data) +
                        (start - static_cast<char *>(source->data)),
                    start, bytes);
      });
    else if (Error error =
                 device.copy(reinterpret_cast<void *>(Extent(target).first),
                             reinterpret_cast<void *>(Extent(*source).first),
                             Extent(target).getSize()))
      return error;
  }
  return Error::success();
}

void ccv::fillOutputs(const Call &call) {
  // This is no NaN.
  constexpr char filler = 0x5a;
  for (Operand operand : listOperandsWithData(call))
    if (getInfo(operand).role == Role::Written)
      forEachRun(*call.buffers[operand], [](char *start, size_t bytes) {
        std::memset(start, filler, bytes);
      });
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

uint64_t ccv::hashOutputs(const Call &call) {
  hash_code hash = 0;
  for (Operand operand : listOperandsWithData(call)) {
    if (!isOutput(operand) || operand == Operand::Scratch)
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
