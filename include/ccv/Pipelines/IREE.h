//===- IREE.h - ccv's kernels inside IREE -----------------------*- C++ -*-===//

#ifndef CCV_PIPELINES_IREE_H
#define CCV_PIPELINES_IREE_H

#include "mlir/Pass/Pass.h"

namespace ccv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ccv/Pipelines/IREE.h.inc"

/// Lets a tool parse the generic form of IREE's `flow`, `hal` and `util` ops.
void registerOpaqueIREEDialects(mlir::DialectRegistry &registry);

} // namespace ccv

#endif // CCV_PIPELINES_IREE_H
