//===- Arrange.h - Elements as a tensor of their own ------------*- C++ -*-===//

#ifndef CCV_LIB_CONVERSION_LINALGTOCCV_ARRANGE_H
#define CCV_LIB_CONVERSION_LINALGTOCCV_ARRANGE_H

#include "Element.h"

namespace ccv::raising {

/// Returns a tensor that has `element` at `order`. Each of those indices is an
/// axis or 0, and they include all axes of `element`. A transposition comes
/// last, where the pipelines can turn it into strides.
mlir::Value arrange(LocBuilder &b, Solver &solver, const Element &element,
                    llvm::ArrayRef<Linear> order);

/// Returns `elements` side by side, in the dimension that follows `order`, and
/// as `type`. One with no value is zero.
mlir::Value stack(LocBuilder &b, Solver &solver,
                  llvm::ArrayRef<Element> elements,
                  llvm::ArrayRef<Linear> order, mlir::Type type);

/// Extends or rounds the floats of `tensor`, unless they are of `type`.
mlir::Value convert(LocBuilder &b, mlir::Value tensor, mlir::Type type);

} // namespace ccv::raising

#endif // CCV_LIB_CONVERSION_LINALGTOCCV_ARRANGE_H
