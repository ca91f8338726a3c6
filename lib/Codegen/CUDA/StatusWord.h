//===- StatusWord.h - How a kernel reports a broken rule --------*- C++ -*-===//

#ifndef CCV_LIB_CODEGEN_CUDA_STATUSWORD_H
#define CCV_LIB_CODEGEN_CUDA_STATUSWORD_H

#include "ccv/Dialect/Utils/Batch.h"

namespace ccv {

/// Defines the status word at the insertion point, in a `gpu.module`.
void buildStatusWord(LocBuilder &b);

/// Emits the checks of the sequence at `index`, if there is one. Index 0 also
/// checks the ends of the offsets.
void buildRuleChecks(LocBuilder &b, const Batch &batch, Index index);

} // namespace ccv

#endif // CCV_LIB_CODEGEN_CUDA_STATUSWORD_H
