//===- Nesting.h - Input that would overflow the stack ----------*- C++ -*-===//

#ifndef CCV_TOOLS_SUPPORT_NESTING_H
#define CCV_TOOLS_SUPPORT_NESTING_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace ccv {

/// Reads an .mlir file, or standard input for "-". MLIR's parser recurses with
/// no limit, so this refuses text whose brackets are nested too deep. It also
/// lets the main thread's stack grow, for aliases, long affine expressions and
/// bytecode, which have no brackets to count.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readMLIR(llvm::StringRef path);

} // namespace ccv

#endif // CCV_TOOLS_SUPPORT_NESTING_H
