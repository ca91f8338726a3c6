//===- Streaming.h - Stores past the caches ---------------------*- C++ -*-===//
//
// A store to a line that is not in the cache first reads it from memory. For a
// result that would not stay in the cache anyway, that is a third of the
// traffic.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_CPU_STREAMING_H
#define CCV_LIB_KERNEL_CPU_STREAMING_H

#include "WorkItem.h"

namespace ccv {

/// Calls `emit` for each answer that a run may give to whether it streams its
/// output, or a decode step its new state.
void withOutputStreamed(WorkItem &item, llvm::function_ref<void(bool)> emit);
void withStateStreamed(WorkItem &item, llvm::function_ref<void(bool)> emit);

/// Returns `tile`, which is a view of that operand.
mlir::Value markStreamed(mlir::Value tile);

} // namespace ccv

#endif // CCV_LIB_KERNEL_CPU_STREAMING_H
