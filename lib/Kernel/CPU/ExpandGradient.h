//===- ExpandGradient.h - A gradient's work items ---------------*- C++ -*-===//

#ifndef CCV_LIB_KERNEL_CPU_EXPANDGRADIENT_H
#define CCV_LIB_KERNEL_CPU_EXPANDGRADIENT_H

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Emit/Batch.h"
#include "ccv/Kernel/CPU/Target.h"

namespace ccv {

/// Of a schedule, a gradient uses only `channel_block`, `rows`, `lanes` and
/// `fma`.
CPUScheduleAttr chooseGradientSchedule(StatefulOp op, const CPUTarget &target,
                                       int64_t scratchBytes);

/// Emits a loop over work items for each of its steps.
void expandGradient(LocBuilder &b, StatefulOp op, CPUScheduleAttr schedule,
                    const CPUTarget &target, Batch::Trust trust);

} // namespace ccv

#endif // CCV_LIB_KERNEL_CPU_EXPANDGRADIENT_H
