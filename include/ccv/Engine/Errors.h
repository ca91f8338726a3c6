//===- Errors.h - From Status to llvm::Error --------------------*- C++ -*-===//

#ifndef CCV_ENGINE_ERRORS_H
#define CCV_ENGINE_ERRORS_H

#include "ccv/Contract/Status.h"
#include "llvm/Support/Error.h"

namespace ccv {

inline llvm::Error toError(const Status &status) {
  if (status.failed())
    return llvm::createStringError(status.getMessage());
  return llvm::Error::success();
}

inline Status toStatus(llvm::Error error) {
  if (error)
    return Status::failure(llvm::toString(std::move(error)));
  return Status::success();
}

} // namespace ccv

#endif // CCV_ENGINE_ERRORS_H
