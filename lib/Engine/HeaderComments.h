//===- HeaderComments.h - What a header says of its code --------*- C++ -*-===//

#ifndef CCV_LIB_ENGINE_HEADERCOMMENTS_H
#define CCV_LIB_ENGINE_HEADERCOMMENTS_H

#include "ccv/Contract/Specialization.h"
#include "ccv/Runtime/FunctionDescriptor.h"
#include "llvm/ADT/StringRef.h"

namespace ccv {

// Each describes the calls that the C function `name` takes.

std::string describeCalls(llvm::StringRef name, const Specialization &takes);
std::string describeCalls(llvm::StringRef name,
                          const FunctionDescriptor &takes);

} // namespace ccv

#endif // CCV_LIB_ENGINE_HEADERCOMMENTS_H
