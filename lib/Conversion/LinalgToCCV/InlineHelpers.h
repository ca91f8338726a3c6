//===- InlineHelpers.h - See into small functions ---------------*- C++ -*-===//

#ifndef CCV_LIB_CONVERSION_LINALGTOCCV_INLINEHELPERS_H
#define CCV_LIB_CONVERSION_LINALGTOCCV_INLINEHELPERS_H

#include "mlir/IR/SymbolTable.h"

namespace ccv::raising {

/// Whether `call` is of a short function that only moves tensors and computes
/// element by element, as JAX writes `silu` and `pad`.
bool callsHelper(mlir::Operation *call, mlir::SymbolTable &symbols);

/// Replaces such calls in `body`. Returns the functions that they were of.
llvm::SetVector<mlir::Operation *> inlineHelpers(mlir::Region &body,
                                                 mlir::SymbolTable &symbols);

} // namespace ccv::raising

#endif // CCV_LIB_CONVERSION_LINALGTOCCV_INLINEHELPERS_H
