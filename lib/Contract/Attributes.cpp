//===- Attributes.cpp - The operator's attributes -------------------------===//

#include "ccv/Contract/Attributes.h"
#include <array>

using namespace ccv;

std::string_view ccv::getName(Activation activation) {
  return activation == Activation::SiLU ? "silu" : "none";
}

std::optional<Activation> ccv::parseActivation(std::string_view name) {
  if (name == "none")
    return Activation::None;
  if (name == "silu" || name == "swish")
    return Activation::SiLU;
  return std::nullopt;
}

static constexpr std::array<std::string_view, 3> layoutNames = {
    "shift", "draft", "ring"};

std::string_view ccv::getName(StateLayout layout) {
  return layoutNames[static_cast<size_t>(layout)];
}

std::optional<StateLayout> ccv::parseStateLayout(std::string_view name) {
  for (size_t index = 0; index < layoutNames.size(); ++index)
    if (name == layoutNames[index])
      return static_cast<StateLayout>(index);
  return std::nullopt;
}
