//===- Steps.h - What a whole function needs --------------------*- C++ -*-===//
//
// These come between the stages of a pipeline, on a module of buffers.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_ENGINE_FUNCTION_STEPS_H
#define CCV_LIB_ENGINE_FUNCTION_STEPS_H

#include "ccv/Runtime/FunctionDescriptor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace ccv {

/// Returns such text as "argument 1 (%weight)".
std::string nameArgument(mlir::BlockArgument argument);

/// Sets `isWritten` for each memref that `function` may write. Returns for each
/// argument the first op of the entry block that may do so, or null.
llvm::SmallVector<mlir::Operation *>
findWrittenArguments(mlir::func::FuncOp function,
                     FunctionDescriptor &descriptor);

/// Adds what insertSizeChecks needs.
void registerChecks(mlir::DialectRegistry &registry);

/// Asserts that the dynamic sizes of each op agree. `entry` is the function
/// whose arguments the messages name.
void insertSizeChecks(mlir::func::FuncOp entry);

/// Returns a module with a dry run of `entry`: a function that writes nothing,
/// and has those assertions and ccv ops whose checks need nothing that `entry`
/// computes in buffers. Returns null if no check comes after a write.
/// `firstWriters` are those of findWrittenArguments.
mlir::OwningOpRef<mlir::ModuleOp>
createDryRun(mlir::func::FuncOp entry,
             llvm::ArrayRef<mlir::Operation *> firstWriters,
             bool canReadBuffers);

/// Has `entry` start with such a dry run, less its ccv ops.
void prependDryRun(mlir::func::FuncOp entry, mlir::ModuleOp dryRun);

/// Replaces each `memref.alloca` that is not known to be small.
void moveLargeBuffersToHeap(mlir::ModuleOp module);

/// Has each recursive function fail the call before the stack runs out.
void checkRecursion(mlir::ModuleOp module);

/// Turns launches, copies and buffers on the GPU into calls of the runtime, and
/// defines `loadEntryName`. `assertions` are the messages of those in kernels.
llvm::LogicalResult lowerDeviceOps(mlir::ModuleOp module,
                                   llvm::ArrayRef<mlir::StringAttr> assertions);

} // namespace ccv

#endif // CCV_LIB_ENGINE_FUNCTION_STEPS_H
