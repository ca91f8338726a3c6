//===- KernelModule.h - The IR that a kernel starts from --------*- C++ -*-===//

#ifndef CCV_LIB_ENGINE_KERNELMODULE_H
#define CCV_LIB_ENGINE_KERNELMODULE_H

#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "ccv/Runtime/Specialization.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Error.h"

namespace ccv {

/// A module with one function around one op, in a context of its own, so that
/// compiling leaves nothing behind and shares nothing between threads.
class KernelModule {
public:
  /// The function takes a memref for each operand that is present, in order.
  static constexpr llvm::StringLiteral functionName = "kernel";

  explicit KernelModule(const Specialization &specialization);

  /// Parses `schedule` and attaches it to the op, unless it is empty.
  llvm::Error setSchedule(llvm::StringRef schedule);
  /// Null once the op has been lowered.
  StatefulOp getOp() const;

  /// Runs the passes that `addPasses` adds.
  llvm::Error run(llvm::function_ref<void(mlir::OpPassManager &)> addPasses);

  mlir::ModuleOp get() const { return *module; }
  std::string print() const;

  /// Returns the diagnostics that were emitted so far, as an error.
  llvm::Error takeDiagnostics();

private:
  mlir::MLIRContext context;
  std::string diagnostics;
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

} // namespace ccv

#endif // CCV_LIB_ENGINE_KERNELMODULE_H
