//===- Specialization.cpp - What a kernel is compiled for -----------------===//

#include "ccv/Engine/Specialization.h"

#include "llvm/Support/ErrorHandling.h"

using namespace ccv;

static constexpr int64_t dynamic = ArrayType::dynamic;

static bool hasStrides(const Buffer &buffer, const ArrayType::Extents &fixed) {
  // The stride of a dimension of size 1 is never used, and callers differ on
  // it.
  for (int64_t dim = 0; dim < buffer.type.rank; ++dim)
    if (buffer.type.shape[dim] > 1 && fixed[dim] != dynamic &&
        fixed[dim] != buffer.strides[dim])
      return buffer.isEmpty();
  return true;
}

Specialization Specialization::get(const Call &call) {
  Specialization result;
  result.stateWidth = call.getStateWidth();
  result.dataType = call.buffers[getTokens(call.getForm())]->type.elementType;
  if (call.getForm() == Form::Commit) {
    result.captureCapacity = call.getSize(Operand::Captured, 1);
  } else {
    result.taps = call.getSize(Operand::Weight, 2);
    result.dilation = call.attributes.dilation;
    result.captureCapacity = call.attributes.captureCapacity;
    result.activation = *parseActivation(call.attributes.activation);
    result.weightType = call.buffers[Operand::Weight]->type.elementType;
  }

  for (Operand operand : allOperands)
    for (Layout layout :
         {Layout::Packed, Layout::ChannelsInnermost, Layout::Strided})
      if (call.buffers[operand] && !result.layouts[operand] &&
          hasStrides(*call.buffers[operand],
                     result.getStrides(operand, layout)))
        result.layouts[operand] = layout;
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
  case Operand::Slots:
  case Operand::WriteSlots:
  case Operand::CaptureCount:
  case Operand::Accepted:
    return {ElementType::I32, 1, {dynamic}};
  case Operand::HasInitialState:
    return {ElementType::Bool, 1, {dynamic}};
  case Operand::InitialState:
  case Operand::FinalState:
  case Operand::StatePool:
    return {dataType, 3, {dynamic, dynamic, stateWidth}};
  case Operand::Captured:
  case Operand::StateUpdate:
    return {dataType, 3, {dynamic, captureCapacity, dynamic}};
  }
  llvm_unreachable("unknown operand");
}

ArrayType::Extents Specialization::getStrides(Operand operand,
                                              Layout layout) const {
  if (layout == Layout::Strided)
    return {dynamic, dynamic, dynamic};

  if (layout == Layout::ChannelsInnermost &&
      (operand == Operand::InitialState || operand == Operand::FinalState ||
       operand == Operand::StatePool))
    return {dynamic, 1, dynamic};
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
