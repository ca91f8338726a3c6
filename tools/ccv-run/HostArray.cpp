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
  if (type == ElementType::I32 || type == ElementType::Bool)
    return static_cast<int32_t>(std::rint(value));
  if (type == ElementType::F32)
    return bit_cast<uint32_t>(static_cast<float>(value));
  return NarrowFormat(type).encode(value);
}

double ccv::decode(ElementType type, uint32_t bits) {
  if (type == ElementType::I32 || type == ElementType::Bool)
    return static_cast<int32_t>(bits);
  if (type == ElementType::F32)
    return bit_cast<float>(bits);
  return NarrowFormat(type).decode(bits);
}

uint64_t Placing::countElements(ArrayRef<int64_t> shape) const {
  uint64_t count = 1;
  for (auto [dim, size] : enumerate(shape)) {
    if (size == 0)
      return offset;
    count =
        strides.empty()
            ? SaturatingMultiply<uint64_t>(count, size)
            : SaturatingMultiplyAdd<uint64_t>(size - 1, strides[dim], count);
  }
  return SaturatingAdd<uint64_t>(count, offset);
}

static uint32_t getPoison(ElementType type) {
  if (type == ElementType::Bool)
    return 1;
  return encode(type == ElementType::I32 ? ElementType::F32 : type, INFINITY) |
         0x2d;
}

Expected<HostArray> HostArray::allocate(ElementType type,
                                        ArrayRef<int64_t> shape,
                                        const Placing &placing) {
  HostArray array;
  array.type = type;
  array.placing = placing;
  array.shape.assign(shape);
  array.numElements = product_of(shape);
  int64_t count = placing.countElements(shape);
  size_t bytes =
      alignTo(std::max<size_t>(count * getByteWidth(type), 1), alignment);
  array.data.reset(static_cast<char *>(std::aligned_alloc(alignment, bytes)));
  if (!array.data)
    return createStringError("out of memory for a tensor of %zu bytes", bytes);
  uint32_t poison = getPoison(type);
  for (int64_t position = 0; position < count; ++position)
    array.store(position, poison);
  return array;
}

Buffer HostArray::getBuffer() const {
  Buffer buffer =
      Buffer::getContiguous(ArrayType::get(type, shape),
                            data.get() + (placing.offset * getByteWidth(type)));
  copy(placing.strides, buffer.strides.begin());
  return buffer;
}

int64_t HostArray::locate(int64_t index) const {
  if (placing.strides.empty())
    return placing.offset + index;
  int64_t position = placing.offset;
  for (size_t dim = shape.size() - 1; dim > 0; --dim) {
    position += index % shape[dim] * placing.strides[dim];
    index /= shape[dim];
  }
  return position + (index * placing.strides[0]);
}

uint32_t HostArray::load(int64_t position) const {
  if (getByteWidth(type) == 4)
    return reinterpret_cast<const uint32_t *>(data.get())[position];
  if (getByteWidth(type) == 2)
    return reinterpret_cast<const uint16_t *>(data.get())[position];
  return reinterpret_cast<const uint8_t *>(data.get())[position];
}

void HostArray::store(int64_t position, uint32_t bits) {
  if (getByteWidth(type) == 4)
    reinterpret_cast<uint32_t *>(data.get())[position] = bits;
  else if (getByteWidth(type) == 2)
    reinterpret_cast<uint16_t *>(data.get())[position] = bits;
  else
    reinterpret_cast<uint8_t *>(data.get())[position] = bits;
}

uint32_t HostArray::getBits(int64_t index) const { return load(locate(index)); }

void HostArray::setBits(int64_t index, uint32_t bits) {
  store(locate(index), bits);
}

void HostArray::assign(const HostArray &other) {
  for (int64_t index = 0; index < numElements; ++index)
    setBits(index, other.getBits(index));
}

int64_t HostArray::countWrittenGaps() const {
  int64_t count = placing.countElements(shape);
  if (count == numElements)
    return 0;
  uint32_t poison = getPoison(type);
  int64_t written = 0;
  for (int64_t position = 0; position < count; ++position)
    written += load(position) != poison;
  for (int64_t index = 0; index < numElements; ++index)
    written -= getBits(index) != poison;
  return written;
}

bool HostArray::isPoison(int64_t index) const {
  return getBits(index) == getPoison(type);
}
