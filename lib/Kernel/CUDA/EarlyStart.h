//===- EarlyStart.h - Start before the last kernel ends ---------*- C++ -*-===//
//
// NVIDIA calls this programmatic dependent launch. The kernel before may be
// writing any operand, even the weights if the host has just converted them. So
// nothing that is read before the wait may reach a result. A prefetch is safe,
// since the L2 cache is where that kernel's writes go.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_CUDA_EARLYSTART_H
#define CCV_LIB_KERNEL_CUDA_EARLYSTART_H

#include "ccv/Kernel/KernelOperands.h"

namespace ccv {

/// Asks for the coefficients and the state that one thread of a pooled sequence
/// will load.
void buildEarlyPrefetches(LocBuilder &b, const KernelOperands &operands,
                          Index sequence, Index channel);

/// Waits until the kernel before has ended, and lets the next one start.
void buildWaitForPrevious(LocBuilder &b);

} // namespace ccv

#endif // CCV_LIB_KERNEL_CUDA_EARLYSTART_H
