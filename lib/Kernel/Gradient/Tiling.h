//===- Tiling.h - What both emitters of gradients obey ----------*- C++ -*-===//

#ifndef CCV_LIB_KERNEL_GRADIENT_TILING_H
#define CCV_LIB_KERNEL_GRADIENT_TILING_H

#include "ccv/Kernel/KernelOperands.h"
#include "ccv/Kernel/Positions.h"

namespace ccv {

/// Whether a kernel computes dv.
inline bool needsSamplesGrad(const KernelOperands &operands) {
  return operands.has(Operand::InputGrad) ||
         operands.has(Operand::InitialStateGrad);
}

/// Returns the end of a share's steps, which may be past its tokens.
Index findEndOfSteps(LocBuilder &b, const KernelOperands &operands,
                     const SequenceShare &share);

/// Stores the zeros of a share that is padding, `lanes` channels at a time.
void clearInputGrad(LocBuilder &b, const KernelOperands &operands,
                    const SequenceShare &share, Span channels, int64_t lanes);

/// Views some of a tile's rows of the scratch.
mlir::Value getScratchRows(LocBuilder &b, const Batch &batch, Index tile,
                           Span rows, Span channels);

} // namespace ccv

#endif // CCV_LIB_KERNEL_GRADIENT_TILING_H
