//===- LoneTile.h - A tile that a thread has to itself ----------*- C++ -*-===//
//
// If tokens are adjacent in memory, a warp's lanes have different tiles, and
// cannot share what they learn of the batch. If they are stacked, a tile's
// address depends on its sequence. So the thread looks that up first.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_CUDA_LONETILE_H
#define CCV_LIB_KERNEL_CUDA_LONETILE_H

#include "Tile.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Kernel/KernelOperands.h"

namespace ccv {

/// Emits the tokens of `tile` that are in no head, for a constant number of
/// channels. Scratch is allocated in `entry`.
void emitLoneTile(LocBuilder &b, mlir::Block *entry, CUDAScheduleAttr schedule,
                  const KernelOperands &operands, Tile tile, Span channels);

} // namespace ccv

#endif // CCV_LIB_KERNEL_CUDA_LONETILE_H
