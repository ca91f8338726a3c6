//===- CPUPipelines.cpp - From ccv to the LLVM dialect --------------------===//

#include "ccv/Pipelines/CPUPipelines.h"

#include "ccv/Conversion/LinalgToCCV/Passes.h"
#include "ccv/Kernel/CPU/Passes.h"
#include "ccv/Kernel/CPU/Target.h"
#include "ccv/Kernel/Passes.h"
#include "ccv/Program/Passes.h"
#include "ccv/Workarounds/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace ccv;
using namespace mlir;

void ccv::buildCPUTensorStage(OpPassManager &pm,
                              const CPUPipelineOptions &options) {
  if (options.raise)
    pm.addPass(createConvertLinalgToCCVPass());
  if (options.fuse)
    pm.addPass(createFuseElementwisePass());
  pm.addPass(createUnfuseSlowRegionsPass());
  pm.addPass(createPrepareGradientsPass());
  pm.addPass(createBufferizePass());
  pm.addPass(createPackConstantWeightsPass());
}

void ccv::buildCPUTilingStage(OpPassManager &pm,
                              const CPUPipelineOptions &options) {
  if (options.checks)
    pm.addPass(createCheckArithmeticPass());
  pm.addPass(createShareKernelsPass());
  if (options.checks)
    pm.addPass(createCheckRulesPass());
  pm.addPass(createTileNeighboursPass({options.cpu}));
  pm.addPass(createTileContractionsPass({options.cpu}));
  pm.addPass(createApplyTuningPass({options.cpu}, options.tuning));
  pm.addPass(createChooseCPUSchedulePass({options.cpu}));
  pm.addPass(createExpandCPUSchedulePass({options.cpu}));
  pm.addPass(createCSEPass());
}

void ccv::buildCPUVectorStage(OpPassManager &pm,
                              const CPUPipelineOptions &options) {
  pm.addPass(createOutlineWorkItemsPass({options.parallel}));
  OpPassManager &functions = pm.nest<func::FuncOp>();
  functions.addPass(createVectorizeTilesPass());
  // The first stage reports a CPU that is unknown.
  std::optional<CPUTarget> target =
      llvm::expectedToOptional(CPUTarget::get(options.cpu));
  functions.addPass(createLowerTileTransfersPass(
      {/*inLane=*/target && target->vectorBits == 256, /*inPairs=*/true}));
  if (target && target->hasAVX512)
    functions.addPass(createLowerExp2ToAVX512Pass());
  // This leaves the next passes a fraction of the ops.
  functions.addPass(createCSEPass());
  functions.addPass(createExpandNarrowFloatsPass({options.cpu}));
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createCSEPass());
  functions.addPass(createCheckKernelPass());
}

void ccv::buildCPULLVMStage(OpPassManager &pm,
                            const CPUPipelineOptions &options) {
  pm.addPass(createLowerDynamicExpansionsPass());
  pm.addPass(createExpandStridedCopiesPass());
  pm.addPass(createConvertLinalgToLoopsPass());
  pm.addPass(createConvertVectorToSCFPass());
  pm.addPass(createComputeInF32Pass());
  pm.addPass(createExpandExactlyPass());
  pm.addPass(createKeepSmallResultsPass());
  pm.addPass(createExpandNarrowFloatsPass({options.cpu}));
  pm.addPass(memref::createExpandOpsPass());
  pm.addPass(memref::createExpandStridedMetadataPass());
  pm.addPass(createLowerAffinePass());
  pm.addPass(createLowerAssertionsPass());
  pm.addPass(createSCFToControlFlowPass());
  pm.addPass(createConvertVectorToLLVMPass());
  // libm has what LLVM has no intrinsic for, such as a neighbour's `math.erf`.
  pm.addPass(createConvertMathToLLVMPass());
  pm.addPass(createConvertMathToLibmPass());
  pm.addPass(createConvertToLLVMPass());
  pm.addPass(createReconcileUnrealizedCastsPass());
  pm.addPass(createCheckLoweredPass());
  pm.addPass(createMoveBF16AsIntegersPass());
  pm.addPass(createAllowNegativeStridesPass());
  pm.addPass(createAttachCPUTargetPass({options.cpu}));
}

void ccv::buildCPUPipeline(OpPassManager &pm,
                           const CPUPipelineOptions &options) {
  buildCPUTensorStage(pm, options);
  buildCPUTilingStage(pm, options);
  buildCPUVectorStage(pm, options);
  buildCPULLVMStage(pm, options);
}
