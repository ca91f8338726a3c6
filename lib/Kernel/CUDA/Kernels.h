//===- Kernels.h - The bodies of GPU kernels --------------------*- C++ -*-===//
//
// Each takes an op on the kernel's arguments, and the parameters of its grid.
// DeviceGrid.h tells what each row of that does.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_CUDA_KERNELS_H
#define CCV_LIB_KERNEL_CUDA_KERNELS_H

#include "ccv/Contract/DeviceGrid.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "ccv/Emit/Index.h"

namespace ccv {

void emitForwardKernel(LocBuilder &b, StatefulOp op, CUDAScheduleAttr schedule,
                       const DeviceGeometry &geometry,
                       mlir::ValueRange parameters);

void emitGradientKernel(LocBuilder &b, StatefulOp op,
                        CUDAGradientScheduleAttr schedule,
                        const DeviceGeometry &geometry,
                        mlir::ValueRange parameters);

} // namespace ccv

#endif // CCV_LIB_KERNEL_CUDA_KERNELS_H
