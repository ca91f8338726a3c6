//===- Attributes.h - The table of the ops' attributes ----------*- C++ -*-===//
//
// The table of Attributes.def. An attribute is an integer, or a choice among a
// few names. Code that only carries attributes loops over `allAttrKinds`, and
// so needs no edit for a new one.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_CONTRACT_ATTRIBUTES_H
#define CCV_CONTRACT_ATTRIBUTES_H

#include "ccv/Contract/Operands.h"
#include "ccv/Contract/Status.h"

#include <string>

namespace ccv {

/// Without a pool, the limit is ONNX Runtime's.
constexpr int64_t getMaxCapacity(OpKind kind) { return hasPool(kind) ? 64 : 8; }

enum class Activation : uint8_t { None, SiLU };

/// Where in a slot the history lies. docs/serving.md defines each.
enum class StateLayout : uint8_t { Shift, Draft, Ring };

/// A name that an attribute may have as its value, and the enumerator for it.
struct Choice {
  std::string_view name;
  int64_t number = 0;
};
/// The first is the default. Unused ones have no name.
using Choices = std::array<Choice, 3>;

inline constexpr Choices activations = {
    {{"none", 0}, {"silu", 1}, {"swish", 1}}};
inline constexpr Choices stateLayouts = {
    {{"shift", 0}, {"draft", 1}, {"ring", 2}}};

enum class AttrKind : uint8_t {
#define CCV_ATTRIBUTE(Id, ...) Id,
#include "ccv/Contract/Attributes.def"
};

inline constexpr std::array allAttrKinds = {
#define CCV_ATTRIBUTE(Id, ...) AttrKind::Id,
#include "ccv/Contract/Attributes.def"
};

/// A loop over `allAttrKinds` for the path of every call. Each is a constant to
/// `visit`, so the table is read at compile time.
template <typename Visit>
void forEachAttrKind(Visit visit) {
#define CCV_ATTRIBUTE(Id, ...)                                                 \
  visit(std::integral_constant<AttrKind, AttrKind::Id>());
#include "ccv/Contract/Attributes.def"
}

/// The attributes as the caller gave them, valid or not.
struct Attributes {
#define CCV_INTEGER(Id, name, field, cField, constraint, ops, summary, usual,  \
                    ...)                                                       \
  int64_t field = usual;
#define CCV_CHOICE(Id, key, field, cField, constraint, ops, summary, choices)  \
  std::string field = std::string((choices).front().name);
#include "ccv/Contract/Attributes.def"

  /// Returns an integer, or a choice's enumerator. It must have been checked.
  template <typename T = int64_t>
  T get(AttrKind attr) const;
  void set(AttrKind attr, int64_t number);
};

/// One row of Attributes.def.
struct AttrInfo {
  /// In the op's syntax, in Python, in fixtures and in messages.
  std::string_view name;
  /// The one that limits its values.
  std::string_view constraint;
  /// Has a bit for each OpKind.
  uint8_t takenBy;
  std::string_view summary;

  /// Null for a choice.
  int64_t Attributes::*integer = nullptr;
  int64_t defaultNumber = 0, least = 0, most = 0;

  /// Null for an integer.
  std::string Attributes::*text = nullptr;
  Choices choices = {};
};

namespace table {
inline constexpr std::array<AttrInfo, allAttrKinds.size()> attributeRows = {{
#define CCV_INTEGER(Id, name, field, cField, constraint, ops, summary, ...)    \
  {name, constraint, ops, summary, &Attributes::field, __VA_ARGS__},
#define CCV_CHOICE(Id, name, field, cField, constraint, ops, summary, choices) \
  {name, constraint,         ops,    summary, nullptr, 0, 0,                   \
   0,    &Attributes::field, choices},
#include "ccv/Contract/Attributes.def"
}};
} // namespace table

constexpr const AttrInfo &getInfo(AttrKind attr) {
  return table::attributeRows[static_cast<size_t>(attr)];
}

constexpr std::string_view getName(AttrKind attr) { return getInfo(attr).name; }

constexpr std::optional<AttrKind> findAttrKind(std::string_view name) {
  for (AttrKind attr : allAttrKinds)
    if (name == getName(attr))
      return attr;
  return std::nullopt;
}

/// Whether a call of the op has the attribute.
constexpr bool takes(OpKind kind, AttrKind attr) {
  return (getInfo(attr).takenBy & table::getBit(kind)) != 0;
}

constexpr bool isOnlyInCalls(AttrKind attr) {
  return attr == AttrKind::TokensPerSequence || attr == AttrKind::EnablePDL;
}

/// Whether the op has it in the IR too, so that a kernel is compiled for one
/// value.
constexpr bool isSpecialized(OpKind kind, AttrKind attr) {
  return takes(kind, attr) && !isOnlyInCalls(attr);
}

/// Returns the number of a choice, if `name` is one of those of `attr`.
constexpr std::optional<int64_t> parseChoice(AttrKind attr,
                                             std::string_view name) {
  for (Choice choice : getInfo(attr).choices)
    if (choice.name == name && !name.empty())
      return choice.number;
  return std::nullopt;
}

/// Returns an integer's digits, or a choice's first name.
std::string spell(AttrKind attr, int64_t number);

template <typename T>
T Attributes::get(AttrKind attr) const {
  const AttrInfo &info = getInfo(attr);
  return static_cast<T>(info.integer ? this->*info.integer
                                     : *parseChoice(attr, this->*info.text));
}

constexpr int64_t getMost(OpKind kind, AttrKind attr) {
  return attr == AttrKind::CaptureCapacity ? getMaxCapacity(kind)
                                           : getInfo(attr).most;
}

Status checkRange(OpKind kind, AttrKind attr, int64_t integer);

/// Checks each value, and that one which `kind` does not take is the default.
Status checkAttributes(OpKind kind, const Attributes &attributes);

} // namespace ccv

#endif // CCV_CONTRACT_ATTRIBUTES_H
