//===- OperandSwitches.h - A flag for each optional operand -----*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_COMPILE_OPERANDSWITCHES_H
#define CCV_TOOLS_CCV_COMPILE_OPERANDSWITCHES_H

#include "ccv/Runtime/Specialization.h"
#include "llvm/Option/ArgList.h"

namespace ccv {

/// Returns such names as "bias" and "no-offsets".
std::vector<std::string> listOperandSwitches();
void printOperandSwitches(llvm::raw_ostream &os);

/// Returns a switch that was given for an operand that `kind` cannot take or
/// leave, or with no kind, any that was given.
const llvm::opt::Arg *findMisplacedSwitch(const llvm::opt::InputArgList &list,
                                          std::optional<OpKind> kind);

/// Whether the flags ask for `operand`, in a kernel whose attributes are set.
bool isWanted(const llvm::opt::InputArgList &list, const Specialization &kernel,
              Operand operand);

} // namespace ccv

#endif // CCV_TOOLS_CCV_COMPILE_OPERANDSWITCHES_H
