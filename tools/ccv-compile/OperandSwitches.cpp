//===- OperandSwitches.cpp - A flag for each optional operand -------------===//

#include "OperandSwitches.h"
#include "Support/CommandLine.h"

#include "ccv/Contract/GradientScratch.h"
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

static std::string getSwitch(Operand operand) {
  std::string name(getName(operand));
  replace(name, '_', '-');
  return isUsual(operand) ? "no-" + name : name;
}

std::vector<std::string> ccv::listOperandSwitches() {
  std::vector<std::string> names;
  for (Operand operand : getSwitchedOperands())
    names.push_back(getSwitch(operand));
  return names;
}

void ccv::printOperandSwitches(raw_ostream &os) {
  os << "\nITS OPTIONAL OPERANDS:\n";
  for (Operand operand : getSwitchedOperands())
    os << formatv("  --{0,-21} Take {1}{2}\n", getSwitch(operand),
                  isUsual(operand) ? "no " : "", getName(operand));
}

const Arg *ccv::findMisplacedSwitch(const InputArgList &list,
                                    std::optional<OpKind> kind) {
  for (Operand operand : getSwitchedOperands())
    if (const Arg *flag = findSwitch(list, getSwitch(operand));
        flag && !(kind && isOptional(*kind, operand)))
      return flag;
  return nullptr;
}

bool ccv::isWanted(const InputArgList &list, const Specialization &kernel,
                   Operand operand) {
  if (!isOptional(kernel.kind, operand))
    return isRequired(kernel.kind, operand);
  if (isCapture(operand))
    return kernel.captureCapacity > 0;
  if (operand == Operand::Cursor)
    return kernel.stateLayout != StateLayout::Shift;
  if (operand == Operand::Scratch)
    return needsScratch(kernel.taps, [&](Operand other) {
      return isWanted(list, kernel, other);
    });
  bool isSwitched = findSwitch(list, getSwitch(operand)) != nullptr;
  return isUsual(operand) != isSwitched;
}
