//===- Torch.h - torch-mlir's types, by name --------------------*- C++ -*-===//

#ifndef CCV_LIB_CONVERSION_ONNXTOCCV_TORCH_H
#define CCV_LIB_CONVERSION_ONNXTOCCV_TORCH_H

#include "ccv/Emit/Index.h"

namespace ccv {

inline constexpr llvm::StringLiteral torchOperatorName = "torch.operator",
                                     toBuiltinName =
                                         "torch_c.to_builtin_tensor",
                                     fromBuiltinName =
                                         "torch_c.from_builtin_tensor";

/// Returns the tensor type or `none` that a type of torch-mlir stands for, or
/// null if there is no such type.
mlir::Type convertTorchType(mlir::Type type);

/// Has a context that loads `torch` load `torch_c` too, which these need.
void addTorchCastDependency(mlir::DialectRegistry &registry);

mlir::Value buildFromTorch(LocBuilder &b, mlir::Value value);
/// The same for a `!torch.int`, as an i64.
mlir::Value buildFromTorchInt(LocBuilder &b, mlir::Value value);
/// `type` is what convertTorchType would turn into the type of `tensor`, or
/// null to derive it from that.
mlir::Value buildToTorch(LocBuilder &b, mlir::Value tensor, mlir::Type type);

} // namespace ccv

#endif // CCV_LIB_CONVERSION_ONNXTOCCV_TORCH_H
