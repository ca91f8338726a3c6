//===- KernelModule.h - The IR that a kernel starts from --------*- C++ -*-===//

#ifndef CCV_ENGINE_KERNELMODULE_H
#define CCV_ENGINE_KERNELMODULE_H

#include "ccv/Contract/Specialization.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace ccv {

class StatefulOp;

/// What the compilers take: a module with one function around one op, and which
/// calls that function serves.
class KernelModule {
public:
  /// The function takes a memref for each operand that is present, in order.
  static constexpr llvm::StringLiteral functionName = "kernel";

  /// Builds the op in a context of its own, so that compiling leaves nothing
  /// behind and shares nothing between threads.
  explicit KernelModule(const Specialization &specialization);

  /// Copies `op` with all its attributes. The copy serves any N, B, C and S.
  /// The context needs ccv's registerDialects, and must outlive the result.
  static llvm::Expected<KernelModule> outline(StatefulOp op);

  /// The result is in the same context, so this must outlive it.
  KernelModule clone() const;

  const Specialization &getSpecialization() const { return specialization; }
  mlir::ModuleOp get() const { return *module; }
  /// Null once the op has been lowered.
  StatefulOp getOp() const;
  std::string print() const;

  /// Parses `schedule` and attaches it to the op, unless it is empty.
  llvm::Error setSchedule(llvm::StringRef schedule);

  /// Runs the passes that `addPasses` adds.
  llvm::Error run(llvm::function_ref<void(mlir::OpPassManager &)> addPasses);

  /// If `action` fails, returns the errors that it emitted.
  llvm::Error attempt(llvm::function_ref<llvm::LogicalResult()> action) const;

private:
  KernelModule(const Specialization &specialization, StatefulOp original);

  Specialization specialization;
  std::unique_ptr<mlir::MLIRContext> ownContext;
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

} // namespace ccv

#endif // CCV_ENGINE_KERNELMODULE_H
