//===- Grid.h - A thread's place in the grid --------------------*- C++ -*-===//

#ifndef CCV_LIB_KERNEL_CUDA_GRID_H
#define CCV_LIB_KERNEL_CUDA_GRID_H

#include "ccv/Contract/DeviceGrid.h"
#include "ccv/Emit/Batch.h"

namespace ccv {

Index getRow(LocBuilder &b);

/// Returns a thread's number in its row of the grid.
Index getThread(LocBuilder &b);

/// For a row of the grid that checks the R rules, counted among those.
void emitCheckRow(LocBuilder &b, const Batch &batch,
                  const DeviceGeometry &geometry, Index row);

} // namespace ccv

#endif // CCV_LIB_KERNEL_CUDA_GRID_H
