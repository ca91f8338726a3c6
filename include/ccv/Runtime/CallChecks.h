//===- CallChecks.h - What a call must pass ---------------------*- C++ -*-===//

#ifndef CCV_RUNTIME_CALLCHECKS_H
#define CCV_RUNTIME_CALLCHECKS_H

#include "ccv/Contract/Call.h"
#include "ccv/Contract/Constraints.h"

#include <vector>

namespace ccv {

/// Checks the C constraints and the limits, which is all that compiling needs.
Status checkTypes(const Call &call);

/// Checks the addresses, and that no output overlaps an operand. The operands
/// may be any, but have ranks up to 3 and no negative size.
Status checkAddresses(const Call &call);

/// Checks all that can be checked without reading a buffer, which is both.
Status checkCall(const Call &call);

/// Checks R1 to R7. The call must have passed checkCall, and be in host memory.
Status checkRules(const Call &call);

/// Returns the slots of the pool that a call writes, if it passes those checks.
std::vector<int32_t> listWrittenSlots(const Call &call);

} // namespace ccv

#endif // CCV_RUNTIME_CALLCHECKS_H
