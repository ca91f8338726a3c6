//===- WriteOutputs.h - The library and its header --------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_COMPILE_WRITEOUTPUTS_H
#define CCV_TOOLS_CCV_COMPILE_WRITEOUTPUTS_H

#include "Flags.h"

namespace ccv {

/// Writes both files, or else changes neither. `tool` is the path of this
/// program, beside which the runtime is installed.
llvm::Error writeOutputs(const Library &library, const CompileFlags &flags,
                         llvm::StringRef tool);

} // namespace ccv

#endif // CCV_TOOLS_CCV_COMPILE_WRITEOUTPUTS_H
