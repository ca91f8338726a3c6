//===- Checks.h - What run-time checks share --------------------*- C++ -*-===//

#ifndef CCV_CODEGEN_CHECKS_H
#define CCV_CODEGEN_CHECKS_H

#include "mlir/IR/Operation.h"

namespace ccv {

/// Returns "file:line: ", or nothing, for the start of a message about `op`.
std::string getPlace(mlir::Operation *op);

/// Whether `op` is an integer division, remainder or power that may divide by
/// zero or overflow.
bool isUnsafeDivision(mlir::Operation *op);

} // namespace ccv

#endif // CCV_CODEGEN_CHECKS_H
