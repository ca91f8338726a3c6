//===- HeaderComments.h - What a header says of a function ------*- C++ -*-===//

#ifndef CCV_LIB_ENGINE_HEADERCOMMENTS_H
#define CCV_LIB_ENGINE_HEADERCOMMENTS_H

#include "ccv/Runtime/Descriptor.h"
#include "llvm/ADT/StringRef.h"

namespace ccv {

/// Returns C comments that say which calls the function `name` takes.
std::string describeCalls(llvm::StringRef name, const Descriptor &takes);

} // namespace ccv

#endif // CCV_LIB_ENGINE_HEADERCOMMENTS_H
