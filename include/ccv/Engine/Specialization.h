//===- Specialization.h - What a kernel is compiled for ---------*- C++ -*-===//

#ifndef CCV_ENGINE_SPECIALIZATION_H
#define CCV_ENGINE_SPECIALIZATION_H

#include "ccv/Runtime/Call.h"

#include <tuple>

namespace ccv {

enum class Layout : uint8_t {
  /// Row-major, but for any stride between tokens, sequences or slots.
  Packed,
  /// A state whose channels have unit stride, instead of its samples.
  ChannelsInnermost,
  /// Has any strides.
  Strided,
};

/// All that generated code depends on. N, B, C, S, addresses and alignment are
/// not part of it, so a change in those never compiles anything.
struct Specialization {
  /// The call must have passed checkCall.
  static Specialization get(const Call &call);

  ArrayType getType(Operand operand) const;

  /// The strides that `layout` fixes. The others are dynamic.
  ArrayType::Extents getStrides(Operand operand, Layout layout) const;

  bool operator<(const Specialization &other) const {
    return tie() < other.tie();
  }

  int64_t taps = 1;
  int64_t dilation = 1;
  int64_t captureCapacity = 0;
  int64_t stateWidth = 0;
  Activation activation = Activation::None;
  ElementType dataType = ElementType::F32;
  ElementType weightType = ElementType::F32;
  /// Also tells which operands are present.
  PerOperand<Layout> layouts;

private:
  using Fields =
      std::tuple<int64_t, int64_t, int64_t, int64_t, Activation, ElementType,
                 ElementType, const PerOperand<Layout> &>;
  Fields tie() const {
    return {taps,       dilation, captureCapacity, stateWidth,
            activation, dataType, weightType,      layouts};
  }
};

} // namespace ccv

#endif // CCV_ENGINE_SPECIALIZATION_H
