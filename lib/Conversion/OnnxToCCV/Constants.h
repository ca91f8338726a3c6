//===- Constants.h - Other dialects' constants ------------------*- C++ -*-===//

#ifndef CCV_LIB_CONVERSION_ONNXTOCCV_CONSTANTS_H
#define CCV_LIB_CONVERSION_ONNXTOCCV_CONSTANTS_H

#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/IR/Operation.h"

namespace ccv {

/// Returns the elements of an ONNX or torch constant, as `arith.constant` takes
/// them, or null if `tensor` is no such constant.
mlir::TypedAttr findElements(mlir::Value tensor);

/// Returns the value of a `torch.constant.int` or `.str`, or null.
mlir::Attribute findTorchScalar(mlir::Value scalar);

/// Whether `op` is any of those, or stands for an absent operand. Without its
/// dialect, nothing else can tell that such an op is dead.
bool isForeignConstant(mlir::Operation *op);

} // namespace ccv

#endif // CCV_LIB_CONVERSION_ONNXTOCCV_CONSTANTS_H
