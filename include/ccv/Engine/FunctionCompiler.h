//===- FunctionCompiler.h - Compile a whole function ------------*- C++ -*-===//
//
// Errors in the IR are diagnostics of its context, which needs ccv's
// registerDialects. The llvm::Error then says only which function failed.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_ENGINE_FUNCTIONCOMPILER_H
#define CCV_ENGINE_FUNCTIONCOMPILER_H

#include "ccv/Engine/CPUCompiler.h"
#include "ccv/Engine/CUDACompiler.h"
#include "ccv/Runtime/FunctionDescriptor.h"

#include <memory>

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace mlir::func {
class FuncOp;
} // namespace mlir::func

namespace ccv {

struct FunctionOptions {
  /// With CUDA, this is for the host code. Neither may have a schedule.
  CPUOptions cpu;
  std::optional<CUDAOptions> cuda;
  bool fuse = true;
  bool raise = true;
};

/// The FunctionCode that loads a CUDA function's kernels and constants.
inline constexpr llvm::StringLiteral loadEntryName = "ccv_load";

struct LoweredFunction {
  FunctionDescriptor descriptor;
  /// It defines the FunctionCode `hostEntryName`, and for CUDA `loadEntryName`.
  std::unique_ptr<llvm::Module> module;
};

/// Returns what `function` takes and gives, if it can be called from C. Which
/// arguments it writes is known only once it is lowered.
llvm::Expected<FunctionDescriptor>
describeFunction(mlir::func::FuncOp function);

/// Lowers a copy of `function`, and of all that it calls.
llvm::Expected<LoweredFunction> lowerFunction(mlir::func::FuncOp function,
                                              const FunctionOptions &options,
                                              llvm::LLVMContext &context);

/// The same as far as `stage`, as text.
llvm::Expected<std::string> printFunction(mlir::func::FuncOp function,
                                          const FunctionOptions &options,
                                          Stage stage);

} // namespace ccv

#endif // CCV_ENGINE_FUNCTIONCOMPILER_H
