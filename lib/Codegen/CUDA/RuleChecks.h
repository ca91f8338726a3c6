//===- RuleChecks.h - The R rules on the device -----------------*- C++ -*-===//

#ifndef CCV_LIB_CODEGEN_CUDA_RULECHECKS_H
#define CCV_LIB_CODEGEN_CUDA_RULECHECKS_H

#include "ccv/Codegen/KernelOperands.h"

namespace ccv {

/// Defines the status word at the insertion point, in a `gpu.module`.
void buildStatusWord(LocBuilder &b);

/// Emits the checks that concern the sequence at `index`, if there is one.
void buildRuleChecks(LocBuilder &b, const KernelOperands &operands,
                     Index index);

} // namespace ccv

#endif // CCV_LIB_CODEGEN_CUDA_RULECHECKS_H
