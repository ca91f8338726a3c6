//===- Passes.h - Passes for CUDA -------------------------------*- C++ -*-===//

#ifndef CCV_CODEGEN_CUDA_PASSES_H
#define CCV_CODEGEN_CUDA_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace ccv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ccv/Codegen/CUDA/Passes.h.inc"

} // namespace ccv

#endif // CCV_CODEGEN_CUDA_PASSES_H
