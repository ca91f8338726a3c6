//===- WorkLoop.h - The loop that threads share -----------------*- C++ -*-===//

#ifndef CCV_KERNEL_CPU_WORKLOOP_H
#define CCV_KERNEL_CPU_WORKLOOP_H

#include "ccv/Emit/Index.h"

namespace ccv {

/// Emits a loop over work items that has `mark` as its `ccv.kernel`, moves `b`
/// into it, and returns the item.
Index enterWorkItems(LocBuilder &b, Index count, mlir::Attribute mark);

/// Emits the loop that becomes a kernel's work items.
void buildWorkItems(LocBuilder &b, Index count,
                    llvm::function_ref<void(Index)> emit);

} // namespace ccv

#endif // CCV_KERNEL_CPU_WORKLOOP_H
