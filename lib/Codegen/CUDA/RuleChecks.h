//===- RuleChecks.h - The R rules on the device -----------------*- C++ -*-===//

#ifndef CCV_LIB_CODEGEN_CUDA_RULECHECKS_H
#define CCV_LIB_CODEGEN_CUDA_RULECHECKS_H

#include "ccv/Conversion/CCVToLinalg/Batch.h"

namespace ccv {

/// Defines the status word at the insertion point, in a `gpu.module`.
void buildStatusWord(LocBuilder &b);

/// Emits the checks of the sequence at `index`, if there is one. Index 0 also
/// checks the ends of the offsets.
void buildRuleChecks(LocBuilder &b, const Batch &batch, Index index);

} // namespace ccv

#endif // CCV_LIB_CODEGEN_CUDA_RULECHECKS_H
