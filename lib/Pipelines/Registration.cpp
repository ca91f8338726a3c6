//===- Registration.cpp - Register dialects and passes --------------------===//

#include "ccv/Pipelines/Registration.h"

#include "ccv/Codegen/CPU/Passes.h"
#include "ccv/Codegen/CUDA/Passes.h"
#include "ccv/Codegen/Passes.h"
#include "ccv/Conversion/Passes.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Dialect/Transforms/BufferizableOpInterfaceImpl.h"
#include "ccv/Pipelines/CPUPipelines.h"
#include "ccv/Pipelines/CUDAPipelines.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

void ccv::registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<CCVDialect>();
  registerBufferizableOpInterfaceExternalModels(registry);
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerGPUDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
  mlir::registerNVVMDialectTranslation(registry);
  mlir::NVVM::registerNVVMTargetInterfaceExternalModels(registry);
}

void ccv::registerPasses() {
  registerConversionPasses();
  registerCodegenPasses();
  registerCPUCodegenPasses();
  mlir::PassPipelineRegistration<CPUPipelineOptions>(
      "ccv-cpu-pipeline",
      "Lower a module to the LLVM dialect, with vectorized, threaded kernels",
      buildCPUPipeline);
  registerCUDACodegenPasses();
  mlir::PassPipelineRegistration<CUDAPipelineOptions>(
      "ccv-cuda-pipeline", "Turn each ccv op into the launch of a CUDA kernel",
      buildCUDAPipeline);
}
