//===- StatusWord.h - How a kernel reports a broken rule --------*- C++ -*-===//

#ifndef CCV_KERNEL_CUDA_STATUSWORD_H
#define CCV_KERNEL_CUDA_STATUSWORD_H

#include "ccv/Emit/Batch.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace ccv {

/// Defines the status word beside `kernel`, and gives that a last parameter for
/// the address of a mailbox.
void addStatusWord(mlir::gpu::GPUFuncOp kernel);

/// Returns what a launch gives that parameter. A runtime that has a mailbox
/// puts it in this value's place.
inline mlir::Value getNoMailbox(LocBuilder &b) { return Index(0).getValue(b); }

/// Emits the checks of the thread with the number `checker`. Each sequence has
/// `checkersPerSequence` of those, and the first of all also checks the ends of
/// the offsets.
void buildRuleChecks(LocBuilder &b, const Batch &batch, Index checker,
                     int64_t checkersPerSequence);

/// Has a thread that fails a `cf.assert` report that and end.
void reportAssertions(mlir::gpu::GPUFuncOp kernel);

} // namespace ccv

#endif // CCV_KERNEL_CUDA_STATUSWORD_H
