//===- Effects.h - What keeps ops in their order ----------------*- C++ -*-===//

#ifndef CCV_EMIT_EFFECTS_H
#define CCV_EMIT_EFFECTS_H

#include "mlir/IR/Operation.h"

namespace ccv {

/// A tensor may be a view of a buffer, so no read may cross a write to one. The
/// two ops are in one block, in either order.
bool hasWriteBetween(mlir::Operation *first, mlir::Operation *second);

} // namespace ccv

#endif // CCV_EMIT_EFFECTS_H
