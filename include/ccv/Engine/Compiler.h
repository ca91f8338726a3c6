//===- Compiler.h - From a source to an executable --------------*- C++ -*-===//

#ifndef CCV_ENGINE_COMPILER_H
#define CCV_ENGINE_COMPILER_H

#include "ccv/Engine/Source.h"
#include "ccv/Support/TuningFile.h"

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace ccv {

enum class Pipeline : uint8_t {
  /// `ccv-cpu-pipeline`, or `ccv-cuda-pipeline`.
  Tuned,
  /// `convert-ccv-to-linalg`, and then plain loops on one thread of a CPU.
  Portable,
};

struct GPUOptions {
  /// Such as "sm_90". An engine takes an empty one to mean its device's.
  std::string arch;
  /// Whether to assemble the PTX, which needs the CUDA Toolkit.
  bool cubin = false;
};

struct CompileOptions {
  Pipeline pipeline = Pipeline::Tuned;
  /// With a GPU, this is for the host code.
  std::string cpu = "native";
  /// The text of a schedule for a kernel to use instead of its own, or empty.
  std::string schedule;
  std::optional<GPUOptions> gpu;
  /// If not 0, host code that takes more of the stack is an error.
  unsigned maxFrameBytes = 0;
  /// These two are for whole functions.
  bool fuse = true, raise = true;
  TuningFile tuning;
};

/// How far to lower, in order.
enum class Stage : uint8_t {
  CCV,
  /// Just before vectorization.
  Linalg,
  /// Vector code in a `gpu.module`. For CUDA only.
  GPU,
  /// The LLVM dialect, with NVVM for CUDA.
  LLVM,
  /// PTX for CUDA.
  Assembly,
  Executable,
};

/// Reads the name of a stage that gives text. An error starts with `subject`.
llvm::Expected<Stage> parseStage(llvm::StringRef subject, llvm::StringRef name,
                                 bool onCUDA);

/// The only external definition of an executable's host code.
inline constexpr llvm::StringLiteral entryPointName = "ccv_kernel";

struct Lowered {
  Descriptor descriptor;
  /// Null for a GPU's kernel.
  std::unique_ptr<llvm::Module> hostCode;
};

// These need no driver, and are safe to call from many threads.

llvm::Expected<Lowered> lower(Source source, const CompileOptions &options,
                              llvm::LLVMContext &context);

/// Returns the bytes that Linker::load takes.
llvm::Expected<std::string> compile(Source source,
                                    const CompileOptions &options);

/// Returns the text of a stage before the last.
llvm::Expected<std::string> print(Source source, const CompileOptions &options,
                                  Stage stage);

} // namespace ccv

#endif // CCV_ENGINE_COMPILER_H
