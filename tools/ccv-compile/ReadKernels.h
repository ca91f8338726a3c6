//===- ReadKernels.h - The kernels of an .mlir file -------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_COMPILE_READKERNELS_H
#define CCV_TOOLS_CCV_COMPILE_READKERNELS_H

#include "ccv/Engine/AheadOfTime.h"

#include <vector>

namespace ccv {

/// Returns a kernel for each public function. Prints diagnostics on failure.
std::optional<std::vector<NamedKernel>> readKernels(llvm::StringRef path);

} // namespace ccv

#endif // CCV_TOOLS_CCV_COMPILE_READKERNELS_H
