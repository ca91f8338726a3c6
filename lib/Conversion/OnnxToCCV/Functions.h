//===- Functions.h - What surrounds the imported nodes ----------*- C++ -*-===//

#ifndef CCV_LIB_CONVERSION_ONNXTOCCV_FUNCTIONS_H
#define CCV_LIB_CONVERSION_ONNXTOCCV_FUNCTIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ccv {

/// Ends a function with upstream's terminator, once the rest has no need of an
/// ONNX compiler.
void convertReturn(mlir::func::FuncOp function);

/// Converts a function's constants too, and the torch types of its signature.
void makeStandalone(mlir::func::FuncOp function);

} // namespace ccv

#endif // CCV_LIB_CONVERSION_ONNXTOCCV_FUNCTIONS_H
