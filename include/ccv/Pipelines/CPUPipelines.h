//===- CPUPipelines.h - From ccv to the LLVM dialect ------------*- C++ -*-===//

#ifndef CCV_PIPELINES_CPUPIPELINES_H
#define CCV_PIPELINES_CPUPIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace ccv {
class TuningFile;

struct CPUPipelineOptions : mlir::PassPipelineOptions<CPUPipelineOptions> {
  Option<std::string> cpu{
      *this, "cpu",
      llvm::cl::desc("The x86-64 or AArch64 processor to generate code for"),
      llvm::cl::init("native")};
  Option<bool> parallel{
      *this, "parallel",
      llvm::cl::desc("Run on the threads of libccv_runtime; if false, the code "
                     "runs on the calling thread and needs no library"),
      llvm::cl::init(true)};
  Option<bool> raise{
      *this, "raise",
      llvm::cl::desc("Replace the convolutions among linalg ops with ccv ops"),
      llvm::cl::init(true)};
  Option<bool> fuse{
      *this, "fuse",
      llvm::cl::desc("Move elementwise neighbours into the kernels"),
      llvm::cl::init(true)};
  Option<bool> checks{
      *this, "checks",
      llvm::cl::desc("Stop with a message before an op that breaks a rule, "
                     "divides by zero or has a size that overflows"),
      llvm::cl::init(true)};

  /// If null, the winners come from the cache folder.
  const TuningFile *tuning = nullptr;
};

// The stages, in order. Each runs on a module.

/// Raises, fuses and bufferizes.
void buildCPUTensorStage(mlir::OpPassManager &pm,
                         const CPUPipelineOptions &options);

/// Chooses schedules and expands them to linalg
/// tiles.
void buildCPUTilingStage(mlir::OpPassManager &pm,
                         const CPUPipelineOptions &options);

/// Outlines the work items, and turns their tiles into vector code.
void buildCPUVectorStage(mlir::OpPassManager &pm,
                         const CPUPipelineOptions &options);

/// Lowers all that is left to the LLVM dialect. Any linalg op still there, such
/// as those of `convert-ccv-to-linalg`, becomes plain loops.
void buildCPULLVMStage(mlir::OpPassManager &pm,
                       const CPUPipelineOptions &options);

/// All four stages: `ccv-cpu-pipeline`.
void buildCPUPipeline(mlir::OpPassManager &pm,
                      const CPUPipelineOptions &options);

} // namespace ccv

#endif // CCV_PIPELINES_CPUPIPELINES_H
