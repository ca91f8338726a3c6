//===- Launch.h - What all launches share -----------------------*- C++ -*-===//

#ifndef CCV_KERNEL_CUDA_LAUNCH_H
#define CCV_KERNEL_CUDA_LAUNCH_H

#include "ccv/Kernel/ExpandMath.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace ccv {

inline constexpr MathTarget gpuMath{/*hasFMA=*/true,
                                    /*hasNarrowArithmetic=*/true};

/// Whether a memref's memory space, which may be null, names the GPU's own.
bool isGlobalMemorySpace(mlir::Attribute space);

/// Casts the buffers that `op` uses in global memory to the generic address
/// space, which is all that kernels take. Fails on any other space.
llvm::LogicalResult dropMemorySpaces(mlir::Operation *op);

/// Creates an empty kernel for `op`, in a `gpu.module` of its own.
mlir::gpu::GPUFuncOp createKernelFor(mlir::Operation *op,
                                     llvm::StringRef moduleName,
                                     mlir::TypeRange parameters);

} // namespace ccv

#endif // CCV_KERNEL_CUDA_LAUNCH_H
