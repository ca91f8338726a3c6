//===- EntryPoint.h - Host code behind one function -------------*- C++ -*-===//

#ifndef CCV_LIB_ENGINE_ENTRYPOINT_H
#define CCV_LIB_ENGINE_ENTRYPOINT_H

#include "ccv/Engine/Compiler.h"

namespace ccv {

/// Hides all of `module`, which was translated from `source`, behind an
/// EntryPoint called `entryPointName`.
void addEntryPoint(llvm::Module &module, const Source &source);

} // namespace ccv

#endif // CCV_LIB_ENGINE_ENTRYPOINT_H
