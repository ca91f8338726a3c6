//===- Registration.cpp - Register dialects and passes --------------------===//

#include "ccv/Pipelines/Registration.h"

#include "ccv/Codegen/CPU/Passes.h"
#include "ccv/Codegen/Passes.h"
#include "ccv/Conversion/Passes.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Dialect/Transforms/BufferizableOpInterfaceImpl.h"
#include "ccv/Pipelines/CPUPipelines.h"

void ccv::registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<CCVDialect>();
  registerBufferizableOpInterfaceExternalModels(registry);
}

void ccv::registerPasses() {
  registerConversionPasses();
  registerCodegenPasses();
  registerCPUCodegenPasses();
  mlir::PassPipelineRegistration<CPUPipelineOptions>(
      "ccv-cpu-pipeline",
      "Lower a module to the LLVM dialect, with vectorized, threaded kernels",
      buildCPUPipeline);
}
