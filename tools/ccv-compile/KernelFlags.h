//===- KernelFlags.h - Flags from the two tables ----------------*- C++ -*-===//
//
// Each attribute has a flag of its name, and so has each optional operand.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_TOOLS_CCV_COMPILE_KERNELFLAGS_H
#define CCV_TOOLS_CCV_COMPILE_KERNELFLAGS_H

#include "ccv/Contract/Specialization.h"

#include "llvm/Option/ArgList.h"
#include "llvm/Support/Error.h"

namespace ccv {

/// Returns such names as "dilation=", "bias" and "no-offsets".
std::vector<std::string> listKernelFlags();

void printKernelFlags(llvm::raw_ostream &os);

/// Returns one that was given and that `kind` has no use for, or with no kind,
/// any that was given. Else it returns nothing.
llvm::StringRef findMisplacedFlag(const llvm::opt::InputArgList &list,
                                  std::optional<OpKind> kind);

/// Gives `kernel` its attributes and its operands. Its other fields must be
/// set, but for a `stateWidth` of -1, which becomes P.
llvm::Error readKernelFlags(const llvm::opt::InputArgList &list,
                            Specialization &kernel);

} // namespace ccv

#endif // CCV_TOOLS_CCV_COMPILE_KERNELFLAGS_H
