//===- Passes.h - Passes that undo upstream ---------------------*- C++ -*-===//

#ifndef CCV_WORKAROUNDS_PASSES_H
#define CCV_WORKAROUNDS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Pass/Pass.h"

namespace ccv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ccv/Workarounds/Passes.h.inc"

} // namespace ccv

#endif // CCV_WORKAROUNDS_PASSES_H
