//===- CUDAPipelines.cpp - From ccv to PTX --------------------------------===//

#include "ccv/Pipelines/CUDAPipelines.h"

#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Conversion/LinalgToCCV/Passes.h"
#include "ccv/Kernel/CUDA/Passes.h"
#include "ccv/Kernel/Passes.h"
#include "ccv/Program/Passes.h"
#include "ccv/Workarounds/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace ccv;
using namespace mlir;

void ccv::buildCUDATensorStage(OpPassManager &pm,
                               const CUDAPipelineOptions &options) {
  if (options.raise)
    pm.addPass(createConvertLinalgToCCVPass());
  if (options.fuse)
    pm.addPass(createFuseElementwisePass());
  pm.addPass(createUnfuseSlowRegionsPass());
  pm.addPass(createPrepareGradientsPass());
  pm.addPass(createBufferizePass());
}

void ccv::buildCUDATilingStage(OpPassManager &pm,
                               const CUDAPipelineOptions &options) {
  pm.addPass(createMoveToDevicePass());
  pm.addPass(createStageHostBuffersPass());
  pm.addPass(createShareKernelsPass());
  pm.addPass(createApplyTuningPass({/*cpu=*/"", options.arch}, options.tuning));
  pm.addPass(createChooseCUDASchedulePass({options.arch}));
  pm.addPass(createExpandCUDASchedulePass({options.arch}));
  pm.addPass(createOutlineNeighboursPass());
  pm.addPass(createLowerDynamicExpansionsPass());
  if (options.streamArgument)
    pm.addPass(createAddStreamArgumentPass());
  pm.addPass(createCSEPass());
}

void ccv::buildCUDAVectorStage(OpPassManager &pm) {
  OpPassManager &kernels = pm.nest<gpu::GPUModuleOp>().nest<gpu::GPUFuncOp>();
  kernels.addPass(createVectorizeTilesPass());
  kernels.addPass(createLowerTileTransfersPass());
  kernels.addPass(createLowerApproximateMathPass());
  kernels.addPass(createWidenBF16Pass());
  kernels.addPass(createCanonicalizerPass());
  kernels.addPass(createCSEPass());
  kernels.addPass(createCheckKernelPass({/*nativeBF16=*/true}));
}

void ccv::buildCUDATargetStage(OpPassManager &pm,
                               const CUDAPipelineOptions &options) {
  GpuNVVMAttachTargetOptions target;
  target.chip = options.arch;
  // Left to itself, LLVM picks the oldest PTX version that has the chip.
  target.features = "";
  pm.addPass(createGpuNVVMAttachTarget(target));

  OpPassManager &modules = pm.nest<gpu::GPUModuleOp>();
  modules.addPass(memref::createExpandStridedMetadataPass());
  modules.addPass(createLowerAffinePass());
  modules.addPass(createSCFToControlFlowPass());
  modules.addPass(createConvertVectorToLLVMPass());
  // The next conversion would call libdevice even for fma and min.
  modules.addPass(createConvertMathToLLVMPass());
  modules.addPass(createKeepIntrinsicsPass());
  modules.addPass(createArithToLLVMConversionPass());
  modules.addPass(createConvertGpuOpsToNVVMOps());
  modules.addPass(createReconcileUnrealizedCastsPass());
  // The tiling stage reports an architecture that is unknown.
  if (int number = 0;
      !parseCUDAArchitecture(options.arch, number).failed() && number >= 100)
    modules.addPass(createKeepProductsRoundedPass());
  modules.addPass(createCheckLoweredPass());
  modules.addPass(createAllowNegativeStridesPass());
  if (options.format == CUDAFormat::NVVM)
    return;

  GpuModuleToBinaryPassOptions binary;
  binary.compilationTarget = options.format == CUDAFormat::PTX ? "isa" : "bin";
  pm.addPass(createGpuModuleToBinaryPass(binary));
}

void ccv::buildCUDAPipeline(OpPassManager &pm,
                            const CUDAPipelineOptions &options) {
  buildCUDATensorStage(pm, options);
  buildCUDATilingStage(pm, options);
  buildCUDAVectorStage(pm);
  buildCUDATargetStage(pm, options);
}
