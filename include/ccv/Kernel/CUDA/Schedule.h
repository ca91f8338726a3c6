//===- Schedule.h - Schedules for a GPU -------------------------*- C++ -*-===//

#ifndef CCV_KERNEL_CUDA_SCHEDULE_H
#define CCV_KERNEL_CUDA_SCHEDULE_H

#include "ccv/Contract/DeviceGrid.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Dialect/IR/CCVInterfaces.h"

namespace ccv {

/// Returns the default schedule, and then the others that a tuner should try.
/// `architecture` is the 90 of sm_90.
llvm::SmallVector<mlir::Attribute> listCUDASchedules(StatefulOp op,
                                                     int architecture);

/// Whether each thread of a tile looks up its own sequence. That is for tokens
/// that are adjacent in memory, or stacked.
bool hasLoneTiles(StatefulOp op);

/// A schedule with a window needs an op whose state has a static width.
DeviceGeometry getGeometry(StatefulOp op, CUDAScheduleAttr schedule);

/// The same for the schedule that `op` has. Lowering refuses one that is amiss,
/// so that gives any geometry.
DeviceGeometry getGeometry(StatefulOp op, llvm::StringRef arch);

} // namespace ccv

#endif // CCV_KERNEL_CUDA_SCHEDULE_H
