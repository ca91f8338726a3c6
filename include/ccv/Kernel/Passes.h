//===- Passes.h - Passes for every target -----------------------*- C++ -*-===//

#ifndef CCV_KERNEL_PASSES_H
#define CCV_KERNEL_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Pass/Pass.h"

namespace ccv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ccv/Kernel/Passes.h.inc"

} // namespace ccv

#endif // CCV_KERNEL_PASSES_H
