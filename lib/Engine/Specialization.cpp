//===- Specialization.cpp - What a kernel is compiled for -----------------===//

#include "ccv/Engine/Specialization.h"

#include "llvm/Support/ErrorHandling.h"

using namespace ccv;

static constexpr int64_t dynamic = ArrayType::dynamic;

static Layout classify(const Buffer &buffer, const ArrayType::Extents &packed) {
  if (buffer.isEmpty())
    return Layout::Packed;
  // The stride of a dimension of size 1 is never used, and callers differ on
  // it.
  for (int64_t dim = 0; dim < buffer.type.rank; ++dim)
    if (buffer.type.shape[dim] > 1 && packed[dim] != dynamic &&
        packed[dim] != buffer.strides[dim])
      return Layout::Strided;
  return Layout::Packed;
}

Specialization Specialization::get(const Call &call) {
  const ArrayType &weight = call.buffers[Operand::Weight]->type;
  Specialization result;
  result.taps = weight.shape[2];
  result.dilation = call.attributes.dilation;
  result.captureCapacity = call.attributes.captureCapacity;
  result.activation = *parseActivation(call.attributes.activation);
  result.dataType = call.buffers[Operand::Input]->type.elementType;
  result.weightType = weight.elementType;
  for (Operand operand : allOperands)
    if (const std::optional<Buffer> &buffer = call.buffers[operand])
      result.layouts[operand] =
          classify(*buffer, result.getPackedStrides(operand));
  return result;
}

ArrayType Specialization::getType(Operand operand) const {
  switch (operand) {
  case Operand::Input:
  case Operand::Output:
    return {dataType, 2, {dynamic, dynamic}};
  case Operand::Weight:
    return {weightType, 3, {dynamic, 1, taps}};
  case Operand::Bias:
    return {weightType, 1, {dynamic}};
  case Operand::Offsets:
  case Operand::CaptureCount:
    return {ElementType::I32, 1, {dynamic}};
  case Operand::InitialState:
  case Operand::FinalState:
    return {dataType, 3, {dynamic, dynamic, (taps - 1) * dilation}};
  case Operand::StateUpdate:
    return {dataType, 3, {dynamic, captureCapacity, dynamic}};
  }
  llvm_unreachable("unknown operand");
}

ArrayType::Extents Specialization::getPackedStrides(Operand operand) const {
  ArrayType type = getType(operand);
  ArrayType::Extents strides = {};
  int64_t stride = 1;
  for (int64_t dim = type.rank - 1; dim >= 0; --dim) {
    strides[dim] = stride;
    int64_t size = type.shape[dim];
    stride = stride == dynamic || size <= 0 ? dynamic : stride * size;
  }
  return strides;
}
