//===- HostArray.cpp - An array that the runner owns ----------------------===//

#include "HostArray.h"

#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <cstring>

using namespace ccv;
using namespace llvm;

namespace {

/// A 16-bit float. APFloat would do, but takes many seconds over a workload.
struct NarrowFormat {
  explicit NarrowFormat(ElementType type)
      : fractionBits(type == ElementType::F16 ? 10 : 7),
        minExponent(type == ElementType::F16 ? -14 : -126),
        infinity(0x7fff >> fractionBits << fractionBits) {}

  static double powerOfTwo(int exponent) {
    return bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }

  uint32_t encode(double value) const {
    if (std::isnan(value))
      return infinity | (1U << (fractionBits - 1));
    double magnitude = std::min(std::abs(value), 0x1p128);
    int exponent =
        std::max(static_cast<int>(bit_cast<uint64_t>(magnitude) >> 52) - 1023,
                 minExponent);
    // The leading 1, and any carry from rounding, add to the exponent field.
    auto ulps = static_cast<uint32_t>(
        std::rint(magnitude * powerOfTwo(fractionBits - exponent)));
    uint32_t bits = ((exponent - minExponent) << fractionBits) + ulps;
    return std::min(bits, infinity) | (std::signbit(value) ? signBit : 0);
  }

  double decode(uint32_t bits) const {
    uint32_t magnitude = bits & ~signBit;
    double value = magnitude == infinity ? INFINITY : NAN;
    if (magnitude < infinity) {
      int steps = std::max(static_cast<int>(magnitude >> fractionBits) - 1, 0);
      value = (magnitude - (steps << fractionBits)) *
              powerOfTwo(minExponent + steps - fractionBits);
    }
    return bits & signBit ? -value : value;
  }

  static constexpr uint32_t signBit = 0x8000;
  int fractionBits, minExponent;
  uint32_t infinity;
};

} // namespace

uint32_t ccv::encode(ElementType type, double value) {
  if (type == ElementType::I32)
    return static_cast<int32_t>(std::rint(value));
  if (type == ElementType::F32)
    return bit_cast<uint32_t>(static_cast<float>(value));
  return NarrowFormat(type).encode(value);
}

double ccv::decode(ElementType type, uint32_t bits) {
  if (type == ElementType::I32)
    return static_cast<int32_t>(bits);
  if (type == ElementType::F32)
    return bit_cast<float>(bits);
  return NarrowFormat(type).decode(bits);
}

Expected<HostArray> HostArray::allocate(ElementType type,
                                        ArrayRef<int64_t> shape) {
  constexpr size_t alignment = 64;
  HostArray array;
  array.type = type;
  array.shape.assign(shape);
  array.numElements = product_of(shape);
  size_t bytes = alignTo(std::max<size_t>(array.getNumBytes(), 1), alignment);
  array.data.reset(static_cast<char *>(std::aligned_alloc(alignment, bytes)));
  if (!array.data)
    return createStringError("out of memory for a tensor of %zu bytes", bytes);
  array.poison();
  return array;
}

Buffer HostArray::getBuffer() const {
  return Buffer::getContiguous(ArrayType::get(type, shape), data.get());
}

uint32_t HostArray::getBits(int64_t index) const {
  if (getByteWidth(type) == 2)
    return reinterpret_cast<const uint16_t *>(data.get())[index];
  return reinterpret_cast<const uint32_t *>(data.get())[index];
}

void HostArray::setBits(int64_t index, uint32_t bits) {
  if (getByteWidth(type) == 2)
    reinterpret_cast<uint16_t *>(data.get())[index] = bits;
  else
    reinterpret_cast<uint32_t *>(data.get())[index] = bits;
}

static uint32_t getPoison(ElementType type) {
  return encode(type == ElementType::I32 ? ElementType::F32 : type, INFINITY) |
         0x2d;
}

void HostArray::poison() {
  uint32_t bits = getPoison(type);
  for (int64_t index = 0; index < numElements; ++index)
    setBits(index, bits);
}

bool HostArray::isPoison(int64_t index) const {
  return getBits(index) == getPoison(type);
}
