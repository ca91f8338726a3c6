//===- Steps.h - What a whole function needs --------------------*- C++ -*-===//
//
// These come between the stages of a pipeline, on a module of buffers.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_ENGINE_FUNCTION_STEPS_H
#define CCV_LIB_ENGINE_FUNCTION_STEPS_H

#include "ccv/Engine/Source.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace ccv {

/// Returns what `function` takes and gives, if it can be called from C.
llvm::Expected<Signature> describeFunction(mlir::func::FuncOp function);

/// All that a GPU's function takes is on the GPU, whether its types say so or
/// not.
void dropGlobalMemorySpace(mlir::ModuleOp module);

/// Runs a pipeline's stage on tensors, and then adds the checks below.
llvm::LogicalResult
prepareFunction(Source &source,
                llvm::function_ref<void(mlir::OpPassManager &)> addTensorStage);

/// Returns such text as "argument 1 (%weight)".
std::string nameArgument(mlir::BlockArgument argument);

/// Sets `isWritten` for each memref that `function` may write. Returns for each
/// argument the first op of the entry block that may do so, or null.
llvm::SmallVector<mlir::Operation *>
findWrittenArguments(mlir::func::FuncOp function, Signature &signature);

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

/// Moves the kernels' code to `descriptor`, in the order of their launches.
/// Returns the number of each `gpu.binary`, by its name.
llvm::DenseMap<mlir::StringAttr, int64_t>
takeDeviceModules(mlir::ModuleOp module, Descriptor &descriptor);

/// Does that, moves the constants there too, and turns launches, copies and
/// buffers on the GPU into calls of the runtime.
llvm::LogicalResult lowerDeviceOps(mlir::ModuleOp module,
                                   Descriptor &descriptor);

} // namespace ccv

#endif // CCV_LIB_ENGINE_FUNCTION_STEPS_H
