//===- Ops.h - IREE's ops, by name ------------------------------*- C++ -*-===//
//
// IREE is built on another LLVM than ccv, so its ops are written in generic
// form.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_PIPELINES_IREE_OPS_H
#define CCV_LIB_PIPELINES_IREE_OPS_H

#include "Dispatch.h"
#include "ccv/Kernel/CPU/Target.h"
#include "mlir/IR/BuiltinOps.h"

namespace ccv::iree {

/// Returns a `hal.executable.source` that calls the function `name` of
/// `object`.
mlir::OwningOpRef<mlir::Operation *> createExecutable(const Dispatch &call,
                                                      llvm::StringRef name,
                                                      llvm::StringRef object,
                                                      const CPUTarget &target);

/// Emits a `flow.dispatch` of that, and replaces the results of the bindings.
void buildDispatch(LocBuilder &b, const Dispatch &call, llvm::StringRef name,
                   Index numWorkgroups);

/// Repeats a linalg op in a dispatch of its own, which IREE does not fold away.
mlir::Value buildOwnDispatch(LocBuilder &b, mlir::Operation *op);

/// Has IREE compile the rest of `module` for `target`, unless it has a device.
void setDevice(mlir::ModuleOp module, const CPUTarget &target);

} // namespace ccv::iree

#endif // CCV_LIB_PIPELINES_IREE_OPS_H
