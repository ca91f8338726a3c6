//===- RuleChecks.h - The R rules, as IR ------------------------*- C++ -*-===//

#ifndef CCV_EMIT_RULECHECKS_H
#define CCV_EMIT_RULECHECKS_H

#include "ccv/Contract/Constraints.h"
#include "ccv/Emit/Batch.h"

namespace ccv {

/// Emits what happens where the i1 `holds` is false.
using RequireFn = llvm::function_ref<void(Rule rule, mlir::Value holds)>;

/// R1 and R3, on the ends of the offsets.
void buildBatchChecks(LocBuilder &b, const Batch &batch, RequireFn require);

/// R2, R4 and those from R6 on, for one sequence.
void buildSequenceChecks(LocBuilder &b, const Batch &batch, Index index,
                         RequireFn require);

/// R5 with no scratch, as on a GPU. Compares the slot that one sequence writes
/// with those of every `step`-th sequence from `first` on.
void buildPairwiseChecks(LocBuilder &b, const Batch &batch, Index index,
                         Index first, Index step, RequireFn require);

/// Emits what stops the program where `holds` is false. `culprit` is the
/// operand that is wrong, where one is.
using AssertFn = llvm::function_ref<void(
    mlir::Value holds, const Status &violation, mlir::Value culprit)>;

/// The constraints on dynamic sizes. They read no element.
void buildSizeAssertions(LocBuilder &b, StatefulOp op, AssertFn check);

/// All the R rules, for sizes that are right, in a time that is linear in B.
void buildRuleAssertions(LocBuilder &b, StatefulOp op, AssertFn check);

} // namespace ccv

#endif // CCV_EMIT_RULECHECKS_H
