//===- Processor.h - Which code this CPU can run ----------------*- C++ -*-===//

#ifndef CCV_RUNTIME_PROCESSOR_H
#define CCV_RUNTIME_PROCESSOR_H

#include "ccv/Contract/Status.h"

namespace ccv {

/// Fails if this machine is below a level of the x86-64 psABI.
Status checkProcessor(int64_t x86Level);

} // namespace ccv

/// Returns this machine's level. A library that holds several chooses by it.
extern "C" int64_t ccvGetX86Level();

#endif // CCV_RUNTIME_PROCESSOR_H
