//===- Passes.h - Passes for CPUs -------------------------------*- C++ -*-===//

#ifndef CCV_KERNEL_CPU_PASSES_H
#define CCV_KERNEL_CPU_PASSES_H

#include "ccv/Kernel/CPU/Target.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace ccv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ccv/Kernel/CPU/Passes.h.inc"

} // namespace ccv

#endif // CCV_KERNEL_CPU_PASSES_H
