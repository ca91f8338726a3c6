//===- Checks.h - What run-time checks share --------------------*- C++ -*-===//

#ifndef CCV_PROGRAM_CHECKS_H
#define CCV_PROGRAM_CHECKS_H

#include "mlir/IR/Operation.h"

namespace ccv {

/// Returns "file:line: ", or nothing, for the start of a message about `op`.
std::string getPlace(mlir::Operation *op);

} // namespace ccv

#endif // CCV_PROGRAM_CHECKS_H
