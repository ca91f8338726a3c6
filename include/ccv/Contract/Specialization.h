//===- Specialization.h - What a kernel is compiled for ---------*- C++ -*-===//

#ifndef CCV_CONTRACT_SPECIALIZATION_H
#define CCV_CONTRACT_SPECIALIZATION_H

#include "ccv/Contract/Call.h"

#include <type_traits>

namespace ccv {

enum class MemoryOrder : uint8_t {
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
/// not part of it, so a change in those never compiles anything.
struct Specialization {
  /// The call must have passed checkTypes. Its sizes but K, U and W may be
  /// dynamic, and so may its strides.
  static Specialization get(const Call &call);

  /// Checks that a kernel for this can run `call`, which passed checkTypes.
  Status checkAccepts(const Call &call) const;

  MemoryOrder getOrder(Operand operand) const {
    return orders[static_cast<size_t>(operand)];
  }
  void setOrder(Operand operand, MemoryOrder order) {
    orders[static_cast<size_t>(operand)] = order;
  }
  bool has(Operand operand) const {
    return getOrder(operand) != MemoryOrder::Absent;
  }

  int64_t get(AttrKind attr) const {
    return numbers[static_cast<size_t>(attr)];
  }
  Attributes getAttributes() const;
  /// Keeps those that matter to a kernel of this `kind` and these `taps`. A
  /// commit's capacity is its U.
  void setAttributes(const Attributes &attributes);

  ArrayType getType(Operand operand) const;
  /// The strides that the operand's order fixes. The others are dynamic.
  ArrayType::Extents getStrides(Operand operand) const;

  /// Equal exactly where the specializations are.
  std::string_view getBytes() const {
    return {reinterpret_cast<const char *>(this), sizeof(*this)};
  }

  int64_t taps = 1;
  int64_t stateWidth = 0;
  /// By AttrKind.
  std::array<int64_t, allAttrKinds.size()> numbers = {};
  OpKind kind = OpKind::Varlen;
  ElementType dataType = ElementType::F32;
  ElementType weightType = ElementType::F32;
  /// That of the data, or in a pool f32.
  ElementType stateType = ElementType::F32;
  /// That of `tap_delta`, and f32 without it.
  ElementType deltaType = ElementType::F32;
  bool isStacked = false;
  /// By Operand, and then as many more as leave the struct without padding.
  std::array<MemoryOrder, ((allOperands.size() + 5) / 8 * 8) + 2> orders = {};
};
static_assert(std::has_unique_object_representations_v<Specialization>);

} // namespace ccv

#endif // CCV_CONTRACT_SPECIALIZATION_H
