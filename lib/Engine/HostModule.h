//===- HostModule.h - What the compilers share ------------------*- C++ -*-===//

#ifndef CCV_LIB_ENGINE_HOSTMODULE_H
#define CCV_LIB_ENGINE_HOSTMODULE_H

#include "ccv/Engine/CPUCompiler.h"
#include "ccv/Engine/CUDACompiler.h"
#include "llvm/IR/Module.h"

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace ccv {

/// Returns a module whose only external definition is `hostEntryName`.
llvm::Expected<std::unique_ptr<llvm::Module>>
createHostModule(KernelModule kernel, const CPUOptions &options,
                 llvm::LLVMContext &context);

/// Hides `function` behind `hostEntryName`, which takes its arguments from an
/// array of 64-bit words, and puts any results into a second.
void addEntryPoint(llvm::Function &function);

/// Adds the CUDA pipeline, as far as `stage`.
void addCUDAPasses(mlir::OpPassManager &pm, const CUDAOptions &options,
                   Stage stage);

} // namespace ccv

#endif // CCV_LIB_ENGINE_HOSTMODULE_H
