//===- Source.h - What the compiler takes -----------------------*- C++ -*-===//

#ifndef CCV_ENGINE_SOURCE_H
#define CCV_ENGINE_SOURCE_H

#include "ccv/Runtime/Descriptor.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

namespace mlir {
class OpPassManager;
namespace func {
class FuncOp;
} // namespace func
} // namespace mlir

namespace ccv {
class StatefulOp;

/// A module with one public function, and which calls that function serves. A
/// kernel's is around one op, and takes a memref for each operand, in order.
class Source {
public:
  /// Builds a kernel in a context of its own, so that compiling leaves nothing
  /// behind and shares nothing between threads.
  explicit Source(const Specialization &kernel);

  // These two stay in the context of what they are given, which needs ccv's
  // registerDialects and must outlive the result. Errors in the IR are then
  // diagnostics of that context, and an llvm::Error only names what failed.

  /// Copies `op` with all its attributes. The copy serves any N, B, C and S.
  static llvm::Expected<Source> fromOp(StatefulOp op);
  /// Copies a whole function, with all that it calls.
  static llvm::Expected<Source> fromFunction(mlir::func::FuncOp function);

  Source clone() const;

  mlir::ModuleOp get() const { return *module; }
  mlir::func::FuncOp getEntry() const;
  /// The op of a kernel that has not been lowered.
  StatefulOp getOp() const;
  bool isKernel() const { return descriptor.kernel.has_value(); }

  /// Turns a failure of `action` into an error.
  llvm::Error attempt(llvm::function_ref<llvm::LogicalResult()> action) const;

  /// Starts with the specialization or the signature. Lowering adds the rest,
  /// and only that tells which arguments a function writes.
  Descriptor descriptor;
  std::string entryName = "kernel";

private:
  Source() = default;

  std::shared_ptr<mlir::MLIRContext> ownContext;
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

/// Runs the passes that `addPasses` adds.
llvm::LogicalResult
runPasses(mlir::ModuleOp module,
          llvm::function_ref<void(mlir::OpPassManager &)> addPasses);

} // namespace ccv

#endif // CCV_ENGINE_SOURCE_H
