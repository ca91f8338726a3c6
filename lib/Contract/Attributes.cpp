//===- Attributes.cpp - The table of the ops' attributes ------------------===//

#include "ccv/Contract/Attributes.h"

#include "ccv/Contract/Constraints.h"

using namespace ccv;
using std::to_string;

std::string ccv::spell(AttrKind attr, int64_t number) {
  for (Choice choice : getInfo(attr).choices)
    if (choice.number == number && !choice.name.empty())
      return std::string(choice.name);
  return to_string(number);
}

void Attributes::set(AttrKind attr, int64_t number) {
  const AttrInfo &info = getInfo(attr);
  if (info.integer)
    this->*info.integer = number;
  else
    this->*info.text = spell(attr, number);
}

Status ccv::checkRange(OpKind kind, AttrKind attr, int64_t integer) {
  const AttrInfo &info = getInfo(attr);
  int64_t most = getMost(kind, attr);
  if (integer >= info.least && integer <= most)
    return Status::success();
  std::string expected = to_string(info.least) + " to " + to_string(most);
  if (most == INT64_MAX)
    expected = "at least " + to_string(info.least);
  if (info.least == INT64_MIN)
    expected = "at most " + to_string(most);
  return violation(info.constraint, info.name, expected, to_string(integer));
}

static std::string quote(std::string_view text) {
  return '"' + std::string(text) + '"';
}

static Status refuseChoice(const AttrInfo &info, std::string_view found) {
  std::string expected;
  for (Choice choice : info.choices)
    if (!choice.name.empty())
      expected.append(expected.empty() ? "" : ", ").append(quote(choice.name));
  expected.replace(expected.rfind(','), 1, " or");
  return violation(info.constraint, info.name, expected, quote(found));
}

static Status refuseUnused(OpKind kind, AttrKind attr, int64_t found) {
  const AttrInfo &info = getInfo(attr);
  auto show = [&](int64_t number) {
    return info.text ? quote(spell(attr, number)) : to_string(number);
  };
  return violation(info.constraint, info.name,
                   show(info.defaultNumber) + " in " +
                       std::string(getName(kind)),
                   show(found));
}

Status ccv::checkAttributes(OpKind kind, const Attributes &attributes) {
  Status status = Status::success();
  forEachAttrKind([&](auto constant) {
    constexpr AttrKind attr = constant;
    constexpr const AttrInfo &info = getInfo(attr);
    if (status.failed())
      return;
    if (info.text && !parseChoice(attr, attributes.*info.text)) {
      status = refuseChoice(info, attributes.*info.text);
      return;
    }
    int64_t number = attributes.get(attr);
    bool isUnset =
        number == info.defaultNumber ||
        (attr == AttrKind::PadSlot && number < 0) ||
        (attr == AttrKind::TokensPerSequence && number == ArrayType::dynamic);
    // A caller in C may commit with the struct that it has just convolved with.
    bool isLeftOver = kind == OpKind::Commit && takes(OpKind::Varlen, attr) &&
                      takes(OpKind::Pooled, attr);
    if (!isUnset && info.integer &&
        (number < info.least || number > getMost(kind, attr)))
      status = checkRange(kind, attr, number);
    else if (!isUnset && !takes(kind, attr) && !isLeftOver)
      status = refuseUnused(kind, attr, number);
  });
  return status;
}
