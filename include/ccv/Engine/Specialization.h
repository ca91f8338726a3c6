//===- Specialization.h - What a kernel is compiled for ---------*- C++ -*-===//

#ifndef CCV_ENGINE_SPECIALIZATION_H
#define CCV_ENGINE_SPECIALIZATION_H

#include "ccv/Runtime/Call.h"

#include <tuple>

namespace ccv {

enum class Layout : uint8_t {
  /// Has the strides of Specialization::getPackedStrides.
  Packed,
  /// Has any strides.
  Strided,
};

/// All that generated code depends on. N, B, C, addresses and alignment are not
/// part of it, so a change in those never compiles anything.
struct Specialization {
  /// The call must have passed checkCall.
  static Specialization get(const Call &call);

  ArrayType getType(Operand operand) const;

  /// The strides that a packed operand has in row-major order and that do not
  /// depend on C. The others are dynamic, and so are those between tokens and
  /// between sequences, which may always be padded.
  ArrayType::Extents getPackedStrides(Operand operand) const;

  bool operator<(const Specialization &other) const {
    return tie() < other.tie();
  }

  int64_t taps = 1;
  int64_t dilation = 1;
  int64_t captureCapacity = 0;
  Activation activation = Activation::None;
  ElementType dataType = ElementType::F32;
  ElementType weightType = ElementType::F32;
  /// Also tells which operands are present.
  PerOperand<Layout> layouts;

private:
  using Fields = std::tuple<int64_t, int64_t, int64_t, Activation, ElementType,
                            ElementType, const PerOperand<Layout> &>;
  Fields tie() const {
    return {taps,     dilation,   captureCapacity, activation,
            dataType, weightType, layouts};
  }
};

} // namespace ccv

#endif // CCV_ENGINE_SPECIALIZATION_H
