//===- Outline.h - Move an op into a function -------------------*- C++ -*-===//

#ifndef CCV_EMIT_OUTLINE_H
#define CCV_EMIT_OUTLINE_H

#include "mlir/IR/Builders.h"

namespace ccv {

/// Returns the operands of `op`, and then what its regions use from outside,
/// but for constants.
llvm::SmallVector<mlir::Value> getInputs(mlir::Operation *op);

/// Clones `op` and those constants, with `inputs` in place of its own.
mlir::Operation *cloneWithInputs(mlir::OpBuilder &b, mlir::Operation *op,
                                 mlir::ValueRange inputs);

/// Whether `op` is in a `func.func` of a module, and not in a `gpu.launch`.
bool isHostCode(mlir::Operation *op);

} // namespace ccv

#endif // CCV_EMIT_OUTLINE_H
