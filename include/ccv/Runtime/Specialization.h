//===- Specialization.h - What a kernel is compiled for ---------*- C++ -*-===//

#ifndef CCV_RUNTIME_SPECIALIZATION_H
#define CCV_RUNTIME_SPECIALIZATION_H

#include "ccv/Runtime/Call.h"

#include <type_traits>

namespace ccv {

enum class Layout : uint8_t {
  Absent,
  /// Row-major, but for any stride between tokens, sequences or slots.
  Packed,
  /// A state or weights with unit channel stride, or tokens with unit token
  /// stride.
  Transposed,
  /// Has any strides.
  Strided,
};

/// All that generated code depends on. N, B, C, S, addresses and alignment are
/// not part of it, so a change in those never compiles anything. Descriptor.cpp
/// lists the fields too.
struct Specialization {
  /// The call must have passed checkTypes. Its sizes but K, U and W may be
  /// dynamic, and so may its strides.
  static Specialization get(const Call &call);

  /// Checks that a kernel for this can run `call`, which passed checkTypes.
  Status checkAccepts(const Call &call) const;

  Layout getLayout(Operand operand) const {
    return layouts[static_cast<size_t>(operand)];
  }
  void setLayout(Operand operand, Layout layout) {
    layouts[static_cast<size_t>(operand)] = layout;
  }
  bool has(Operand operand) const {
    return getLayout(operand) != Layout::Absent;
  }
  Attributes getAttributes() const;
  ElementType getPoolType() const {
    return hasWidePool ? ElementType::F32 : dataType;
  }
  ArrayType getType(Operand operand) const;
  /// The strides that the operand's layout fixes. The others are dynamic.
  ArrayType::Extents getStrides(Operand operand) const;

  /// Equal exactly where the specializations are.
  std::string_view getBytes() const {
    return {reinterpret_cast<const char *>(this), sizeof(*this)};
  }

  int64_t taps = 1;
  int64_t dilation = 1;
  int64_t captureCapacity = 0;
  int64_t stateWidth = 0;
  OpKind kind = OpKind::Varlen;
  Activation activation = Activation::None;
  ElementType dataType = ElementType::F32;
  ElementType weightType = ElementType::F32;
  StateLayout stateLayout = StateLayout::Shift;
  /// Whether the pool is f32, and the data is not.
  bool hasWidePool = false;
  /// By Operand, and then as many more as leave the struct without padding.
  std::array<Layout, ((allOperands.size() + 5) / 8 * 8) + 2> layouts = {};
  /// For these, 0 is none, as a descriptor needs.
  int64_t padSlotPlusOne = 0, groupSize = 0;
  int64_t deltaOffset = 0;
};

static_assert(std::has_unique_object_representations_v<Specialization>);

} // namespace ccv

#endif // CCV_RUNTIME_SPECIALIZATION_H
