//===- Forms.h - The portable lowerings -------------------------*- C++ -*-===//

#ifndef CCV_LIB_CONVERSION_CCVTOLINALG_FORMS_H
#define CCV_LIB_CONVERSION_CCVTOLINALG_FORMS_H

#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "ccv/Dialect/Utils/Index.h"

namespace ccv {

// Each emits what `op` computes, and returns its written destinations.

llvm::SmallVector<mlir::Value> buildLoopForm(LocBuilder &b, StatefulOp op);
llvm::SmallVector<mlir::Value> buildGatherForm(LocBuilder &b, StatefulOp op);
/// A gradient's two forms differ only in how they find each row's sequence.
llvm::SmallVector<mlir::Value> buildGradient(LocBuilder &b, StatefulOp op,
                                             bool mayLoop);

} // namespace ccv

#endif // CCV_LIB_CONVERSION_CCVTOLINALG_FORMS_H
