//===- ExpandGradient.h - A gradient's work items ---------------*- C++ -*-===//

#ifndef CCV_LIB_KERNEL_CPU_EXPANDGRADIENT_H
#define CCV_LIB_KERNEL_CPU_EXPANDGRADIENT_H

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Emit/Batch.h"
#include "ccv/Kernel/CPU/Target.h"

namespace ccv {

CPUGradientScheduleAttr chooseGradientSchedule(StatefulOp op,
                                               const CPUTarget &target,
                                               int64_t scratchBytes);

/// Returns about how much stack a work item's rows take.
int64_t countGradientBytes(StatefulOp op, CPUGradientScheduleAttr schedule);

/// Emits a loop over the tiles, and then one that adds up their sums.
void expandGradient(LocBuilder &b, StatefulOp op,
                    CPUGradientScheduleAttr schedule, const CPUTarget &target,
                    Batch::Trust trust);

} // namespace ccv

#endif // CCV_LIB_KERNEL_CPU_EXPANDGRADIENT_H
