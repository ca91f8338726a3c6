//===- KernelFlags.cpp - Flags from the two tables ------------------------===//

#include "KernelFlags.h"
#include "Support/CommandLine.h"

#include "ccv/Contract/Constraints.h"
#include "ccv/Contract/GradientScratch.h"
#include "ccv/Support/Errors.h"
#include "llvm/Support/FormatVariadic.h"

using namespace ccv;
using namespace llvm;
using namespace llvm::opt;

/// Kernels have these unless they are told not to.
static bool isUsual(Operand operand) {
  return is_contained({Operand::Offsets, Operand::Slots, Operand::OutputGrad,
                       Operand::InputGrad, Operand::WeightGrad},
                      operand);
}

/// These come with a capacity.
static bool isCapture(Operand operand) {
  return operand == Operand::CaptureCount || operand == Operand::StateUpdate;
}

static auto getSwitchedOperands() {
  return make_filter_range(allOperands, [](Operand operand) {
    return getInfo(operand).optionalFor != 0 && !isCapture(operand) &&
           !is_contained({Operand::Cursor, Operand::Scratch}, operand);
  });
}

static auto getFlaggedAttributes() {
  return make_filter_range(allAttrKinds,
                           [](AttrKind attr) { return !isOnlyInCalls(attr); });
}

static std::string hyphenate(StringRef name) {
  return join(split(name, '_'), "-");
}

static std::string getFlag(Operand operand) {
  return (isUsual(operand) ? "no-" : "") + hyphenate(getName(operand));
}

static std::string getFlag(AttrKind attr) {
  return hyphenate(getName(attr)) + '=';
}

std::vector<std::string> ccv::listKernelFlags() {
  std::vector<std::string> names;
  for (AttrKind attr : getFlaggedAttributes())
    names.push_back(getFlag(attr));
  for (Operand operand : getSwitchedOperands())
    names.push_back(getFlag(operand));
  return names;
}

void ccv::printKernelFlags(raw_ostream &os) {
  os << "\nITS ATTRIBUTES:\n";
  for (AttrKind attr : getFlaggedAttributes()) {
    const AttrInfo &info = getInfo(attr);
    SmallVector<StringRef> names;
    for (Choice choice : info.choices)
      if (!choice.name.empty())
        names.push_back(choice.name);
    os << formatv("  --{0,-30} {1} (default: {2})\n",
                  getFlag(attr) + (info.integer ? "N" : join(names, "|")),
                  info.summary, spell(attr, info.defaultNumber));
  }
  os << "  --state-layout=channel-major|channel-innermost\n"
        "      Whether a state's samples or its channels have unit stride "
        "(default:\n"
        "      channel-major). Repeat the flag to give both kinds of layout\n"
        "\nITS OPTIONAL OPERANDS:\n";
  for (Operand operand : getSwitchedOperands())
    os << formatv("  --{0,-21} Take {1}{2}\n", getFlag(operand),
                  isUsual(operand) ? "no " : "", getName(operand));
}

StringRef ccv::findMisplacedFlag(const InputArgList &list,
                                 std::optional<OpKind> kind) {
  SmallVector<StringRef> misplaced;
  for (AttrKind attr : getFlaggedAttributes()) {
    // A commit has a capacity too, and every state an order in memory.
    bool isForAll =
        attr == AttrKind::CaptureCapacity || attr == AttrKind::StateLayout;
    if (!kind || !(isForAll || takes(*kind, attr)))
      misplaced.append(findSwitches(list, getFlag(attr)));
  }
  for (Operand operand : getSwitchedOperands())
    if (!kind || !isOptional(*kind, operand))
      misplaced.append(findSwitches(list, getFlag(operand)));
  return misplaced.empty() ? "" : misplaced.front();
}

static Error readAttributes(const InputArgList &list, Attributes &attributes,
                            MemoryOrder &stateOrder) {
  for (AttrKind attr : getFlaggedAttributes())
    for (StringRef flag : findSwitches(list, getFlag(attr))) {
      const AttrInfo &info = getInfo(attr);
      auto [name, value] = flag.split('=');
      if (attr == AttrKind::StateLayout &&
          is_contained({"channel-major", "channel-innermost"}, value))
        stateOrder = value == "channel-major" ? MemoryOrder::Packed
                                              : MemoryOrder::Transposed;
      else if (info.text)
        attributes.*info.text = value;
      else if (!to_integer(value, attributes.*info.integer, 10))
        return createStringError(name + ": expected an integer, found '" +
                                 value + "'");
    }
  return Error::success();
}

static bool isWanted(const InputArgList &list, const Specialization &kernel,
                     Operand operand) {
  if (!isOptional(kernel.kind, operand))
    return isRequired(kernel.kind, operand);
  if (isCapture(operand))
    return kernel.get(AttrKind::CaptureCapacity) > 0;
  if (operand == Operand::Cursor)
    return kernel.get(AttrKind::StateLayout) !=
           static_cast<int64_t>(StateLayout::Shift);
  if (operand == Operand::Scratch)
    return needsScratch(kernel.taps, [&](Operand other) {
      return isWanted(list, kernel, other);
    });
  return isUsual(operand) == findSwitches(list, getFlag(operand)).empty();
}

Error ccv::readKernelFlags(const InputArgList &list, Specialization &kernel) {
  Attributes attributes;
  MemoryOrder stateOrder = MemoryOrder::Packed;
  if (Error error = readAttributes(list, attributes, stateOrder))
    return error;
  if (Error error = toError(checkAttributes(kernel.kind, attributes)))
    return error;
  if (kernel.kind == OpKind::Commit &&
      (kernel.stateWidth < 0 ||
       findSwitches(list, getFlag(AttrKind::CaptureCapacity)).empty()))
    return createStringError(
        "--op=commit needs --state-width and --state-update-capacity");
  kernel.setAttributes(attributes);
  // The constraints refuse a larger dilation.
  if (kernel.stateWidth < 0)
    kernel.stateWidth =
        (kernel.taps - 1) * std::min(attributes.dilation, maxHistory);

  PerOperand<ccv::ArrayType> types;
  for (Operand operand : allOperands)
    if (isWanted(list, kernel, operand)) {
      kernel.setOrder(operand,
                      isState(operand) ? stateOrder : MemoryOrder::Packed);
      types[operand] = kernel.getType(operand);
    }
  return toError(checkConstraints(kernel.kind, kernel.getAttributes(), types));
}
