//===- Forms.h - The portable lowerings -------------------------*- C++ -*-===//

#ifndef CCV_LIB_CONVERSION_CCVTOLINALG_FORMS_H
#define CCV_LIB_CONVERSION_CCVTOLINALG_FORMS_H

#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "ccv/Emit/Index.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ccv {

/// Returns `value` if `condition` holds, and else zero.
inline mlir::Value keepIf(LocBuilder &b, mlir::Value condition,
                          mlir::Value value) {
  mlir::Value zero =
      mlir::arith::ConstantOp::create(b, b.getZeroAttr(value.getType()));
  return b.createOrFold<mlir::arith::SelectOp>(condition, value, zero);
}

// Each emits what `op` computes, and returns its written destinations.

llvm::SmallVector<mlir::Value> buildLoopForm(LocBuilder &b, StatefulOp op);
llvm::SmallVector<mlir::Value> buildGatherForm(LocBuilder &b, StatefulOp op);
/// A gradient's two forms differ only in how they find each row's sequence.
llvm::SmallVector<mlir::Value> buildGradient(LocBuilder &b, StatefulOp op,
                                             bool mayLoop);

} // namespace ccv

#endif // CCV_LIB_CONVERSION_CCVTOLINALG_FORMS_H
