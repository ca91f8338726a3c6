//===- CUDAPipelines.h - From ccv to PTX ------------------------*- C++ -*-===//

#ifndef CCV_PIPELINES_CUDAPIPELINES_H
#define CCV_PIPELINES_CUDAPIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace ccv {
class TuningFile;

enum class CUDAFormat : uint8_t { NVVM, PTX, Cubin };

struct CUDAPipelineOptions : mlir::PassPipelineOptions<CUDAPipelineOptions> {
  Option<std::string> arch{*this, "arch",
                           llvm::cl::desc("sm_80, sm_90, sm_100 or sm_120"),
                           llvm::cl::init("sm_90")};
  Option<CUDAFormat> format{
      *this, "format", llvm::cl::desc("What the kernels end as"),
      llvm::cl::init(CUDAFormat::PTX),
      llvm::cl::values(
          clEnumValN(CUDAFormat::NVVM, "nvvm", "A gpu.module of NVVM ops"),
          clEnumValN(CUDAFormat::PTX, "ptx", "A gpu.binary of PTX"),
          clEnumValN(CUDAFormat::Cubin, "cubin",
                     "A gpu.binary from the CUDA Toolkit's ptxas"))};
  Option<bool> streamArgument{
      *this, "stream-argument",
      llvm::cl::desc("Give each function a last argument, the stream that all "
                     "its work runs on"),
      llvm::cl::init(false)};
  Option<bool> raise{
      *this, "raise",
      llvm::cl::desc("Replace the convolutions among linalg ops with ccv ops"),
      llvm::cl::init(true)};
  Option<bool> fuse{
      *this, "fuse",
      llvm::cl::desc("Move elementwise neighbours into the kernels"),
      llvm::cl::init(true)};

  /// If null, the winners come from the cache folder.
  const TuningFile *tuning = nullptr;
};

// The stages, in order. Each runs on a module.

/// Raises, fuses and bufferizes.
void buildCUDATensorStage(mlir::OpPassManager &pm,
                          const CUDAPipelineOptions &options);

/// Chooses schedules and expands them to kernels of
/// linalg tiles.
void buildCUDATilingStage(mlir::OpPassManager &pm,
                          const CUDAPipelineOptions &options);

/// Turns the kernels' tiles into vector code.
void buildCUDAVectorStage(mlir::OpPassManager &pm);

/// Lowers the kernels as far as `options.format`. Host code stays as it is.
void buildCUDATargetStage(mlir::OpPassManager &pm,
                          const CUDAPipelineOptions &options);

/// All four stages: `ccv-cuda-pipeline`.
void buildCUDAPipeline(mlir::OpPassManager &pm,
                       const CUDAPipelineOptions &options);

} // namespace ccv

#endif // CCV_PIPELINES_CUDAPIPELINES_H
