//===- Passes.h - Passes on the code around the op --------------*- C++ -*-===//

#ifndef CCV_PROGRAM_PASSES_H
#define CCV_PROGRAM_PASSES_H

#include "ccv/Kernel/CPU/Target.h"
#include "ccv/Support/TuningFile.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Pass/Pass.h"

namespace ccv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ccv/Program/Passes.h.inc"

/// Takes the winners from `file`, if there is one, in place of the cache
/// folder.
std::unique_ptr<mlir::Pass>
createApplyTuningPass(ApplyTuningPassOptions options, const TuningFile *file);

} // namespace ccv

#endif // CCV_PROGRAM_PASSES_H
