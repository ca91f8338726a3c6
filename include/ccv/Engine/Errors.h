//===- Errors.h - Between Status and llvm::Error ----------------*- C++ -*-===//

#ifndef CCV_ENGINE_ERRORS_H
#define CCV_ENGINE_ERRORS_H

#include "ccv/Contract/Status.h"
#include "llvm/Support/Error.h"

namespace ccv {

/// toStatus undoes this. Any other error is of the kind Other.
llvm::Error toError(const Status &status);
Status toStatus(llvm::Error error);

} // namespace ccv

#endif // CCV_ENGINE_ERRORS_H
