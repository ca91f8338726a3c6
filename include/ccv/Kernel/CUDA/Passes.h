//===- Passes.h - Passes for CUDA -------------------------------*- C++ -*-===//

#ifndef CCV_KERNEL_CUDA_PASSES_H
#define CCV_KERNEL_CUDA_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace ccv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ccv/Kernel/CUDA/Passes.h.inc"

} // namespace ccv

#endif // CCV_KERNEL_CUDA_PASSES_H
