//===- Schedule.h - Schedules for a CPU -------------------------*- C++ -*-===//

#ifndef CCV_KERNEL_CPU_SCHEDULE_H
#define CCV_KERNEL_CPU_SCHEDULE_H

#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Kernel/CPU/Target.h"

namespace ccv {

/// Returns the default schedule.
mlir::Attribute chooseCPUSchedule(StatefulOp op, const CPUTarget &target,
                                  int64_t scratchKiB = defaultScratchKiB);

/// Returns about how much stack a work item's rows take, or nothing unless
/// `schedule` is a CPU's for an op of this kind.
std::optional<int64_t> countScratchBytes(StatefulOp op,
                                         mlir::Attribute schedule);

/// Returns why `schedule` cannot stand in for the default, or nothing. It must
/// give the same bits, and fit the same stack.
llvm::StringRef findMisfit(StatefulOp op, mlir::Attribute schedule,
                           const CPUTarget &target,
                           int64_t scratchKiB = defaultScratchKiB);

} // namespace ccv

#endif // CCV_KERNEL_CPU_SCHEDULE_H
