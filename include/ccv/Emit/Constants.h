//===- Constants.h - The elements of a constant -----------------*- C++ -*-===//

#ifndef CCV_EMIT_CONSTANTS_H
#define CCV_EMIT_CONSTANTS_H

#include "mlir/IR/BuiltinAttributes.h"

namespace ccv {

/// Also reads a resource. Returns null for other kinds, and for null.
mlir::DenseElementsAttr getDenseElements(mlir::ElementsAttr value);

} // namespace ccv

#endif // CCV_EMIT_CONSTANTS_H
