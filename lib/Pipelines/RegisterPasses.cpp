//===- RegisterPasses.cpp - The names of the passes and pipelines ---------===//

#include "ccv/Conversion/OnnxToCCV/Passes.h"
#include "ccv/Pipelines/Registration.h"

#include "ccv/Conversion/CCVToLinalg/Passes.h"
#include "ccv/Conversion/LinalgToCCV/Passes.h"
#include "ccv/Kernel/CPU/Passes.h"
#include "ccv/Kernel/CUDA/Passes.h"
#include "ccv/Kernel/Passes.h"
#include "ccv/Pipelines/CPUPipelines.h"
#include "ccv/Pipelines/CUDAPipelines.h"
#include "ccv/Pipelines/IREE.h"
#include "ccv/Program/Passes.h"
#include "ccv/Workarounds/Passes.h"

void ccv::registerPasses() {
  registerOnnxToCCVPasses();
  registerLinalgToCCVPasses();
  registerCCVToLinalgPasses();
  registerIREEPasses();
  registerProgramPasses();
  registerWorkaroundPasses();
  registerKernelPasses();
  registerCPUKernelPasses();
  mlir::PassPipelineRegistration<CPUPipelineOptions>(
      "ccv-cpu-pipeline",
      "Lower a module to the LLVM dialect, with vectorized, threaded kernels",
      buildCPUPipeline);
  registerCUDAKernelPasses();
  mlir::PassPipelineRegistration<CUDAPipelineOptions>(
      "ccv-cuda-pipeline",
      "Turn ccv ops and their neighbours into launches of CUDA kernels",
      buildCUDAPipeline);
}
