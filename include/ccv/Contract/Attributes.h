//===- Attributes.h - The operator's attributes -----------------*- C++ -*-===//

#ifndef CCV_CONTRACT_ATTRIBUTES_H
#define CCV_CONTRACT_ATTRIBUTES_H

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ccv {

enum class Activation : uint8_t { None, SiLU };

/// Returns the activation that ONNX Runtime knows by `name`, if any.
std::optional<Activation> parseActivation(std::string_view name);
std::string_view getName(Activation activation);

/// Where in a slot the history lies. docs/serving.md defines each.
enum class StateLayout : uint8_t { Shift, Draft, Ring };

std::optional<StateLayout> parseStateLayout(std::string_view name);
std::string_view getName(StateLayout layout);

/// The attributes as the caller gave them, valid or not.
struct Attributes {
  std::string activation = "none";
  int64_t dilation = 1;
  int64_t captureCapacity = 0;
  /// L, in place of the offsets, and else 0. An op has no such attribute: its L
  /// is dynamic, and follows from N and B.
  int64_t tokensPerSequence = 0;
  std::string stateLayout = "shift";
  /// Negative slots are padding in any case.
  int64_t padSlot = -1;
  /// g and o, of the dynamic mode.
  int64_t groupSize = 1, deltaOffset = 0;
};

} // namespace ccv

#endif // CCV_CONTRACT_ATTRIBUTES_H
