//===- Call.h - One call of the operator ------------------------*- C++ -*-===//

#ifndef CCV_RUNTIME_CALL_H
#define CCV_RUNTIME_CALL_H

#include "ccv/Contract/Status.h"
#include "ccv/Runtime/Buffer.h"

namespace ccv {

struct Call {
  Attributes attributes;
  PerOperand<Buffer> buffers;
};

/// Checks all that can be checked without reading a buffer: C1 to C11, the
/// limits, and that no output overlaps an operand.
Status checkCall(const Call &call);

/// Checks R1 to R3. The call must have passed checkCall, with its offsets in
/// host memory.
Status checkOffsets(const Call &call);

} // namespace ccv

#endif // CCV_RUNTIME_CALL_H
