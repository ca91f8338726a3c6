//===- Signature.cpp - Operands and attributes ----------------------------===//

#include "ccv/Contract/Signature.h"

using namespace ccv;

std::string_view ccv::getName(ElementType type) {
  constexpr std::array names = {"f32", "f16", "bf16", "i32", "unsupported"};
  return names[static_cast<size_t>(type)];
}

std::string_view ccv::getName(Operand operand) {
  constexpr std::array names = {"input",  "weight",        "offsets",
                                "bias",   "initial_state", "capture_count",
                                "output", "final_state",   "state_update"};
  static_assert(names.size() == allOperands.size());
  return names[static_cast<size_t>(operand)];
}

std::optional<Activation> ccv::parseActivation(std::string_view name) {
  if (name == "none")
    return Activation::None;
  if (name == "silu" || name == "swish")
    return Activation::SiLU;
  return std::nullopt;
}
