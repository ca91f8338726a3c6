//===- Reference.h - The operator in float64 --------------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_REFERENCE_H
#define CCV_TOOLS_CCV_RUN_REFERENCE_H

#include "HostCall.h"

namespace ccv {

/// Takes an element's flat index and its value.
using ElementSink = llvm::function_ref<void(int64_t, double)>;

/// Gives `sink` each element of `output`, in order and unrounded. The call must
/// meet every constraint. This is the oracle: it is written from the operator's
/// definition, and shares no code with the compiler.
void computeReference(const HostCall &call, Operand output, ElementSink sink);

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_REFERENCE_H
