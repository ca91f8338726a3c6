//===- Fused.h - The code in an op's regions --------------------*- C++ -*-===//

#ifndef CCV_EMIT_FUSED_H
#define CCV_EMIT_FUSED_H

#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "mlir/IR/PatternMatch.h"

namespace ccv {

/// Emits a copy of the ops in `body`, and returns what that yields.
mlir::Value inlineBody(mlir::OpBuilder &b, mlir::Block &body,
                       mlir::ValueRange arguments);

/// Maps a token and a channel to the element of a fused input of this type.
mlir::AffineMap getFusedMap(mlir::Type type);

/// Each turns one of the regions into a linalg op, before or after the op.
/// Returns the op that takes the place of `op`.
StatefulOp unfuseProducer(mlir::RewriterBase &rewriter, StatefulOp op);
StatefulOp unfuseConsumer(mlir::RewriterBase &rewriter, StatefulOp op);

} // namespace ccv

#endif // CCV_EMIT_FUSED_H
