//===- BufferClasses.h - Buffers that must live together --------*- C++ -*-===//

#ifndef CCV_LIB_PROGRAM_PLACEMENT_BUFFERCLASSES_H
#define CCV_LIB_PROGRAM_PLACEMENT_BUFFERCLASSES_H

#include "mlir/IR/Operation.h"

namespace ccv {

/// Groups the memrefs that flow into each other, through views, branches, loops
/// and calls. All of a group are on the host, or all on the device.
llvm::SmallVector<llvm::SmallVector<mlir::Value>>
findBufferClasses(mlir::Operation *root);

/// Whether `buffer` is the result of an op that gives host memory.
bool isHostAllocation(mlir::Value buffer);

/// Returns the ccv op or `linalg` op that `op` is or is in, or null.
mlir::Operation *getEnclosingKernel(mlir::Operation *op);

} // namespace ccv

#endif // CCV_LIB_PROGRAM_PLACEMENT_BUFFERCLASSES_H
