//===- CPUCompiler.h - Compile a kernel for a CPU ---------------*- C++ -*-===//

#ifndef CCV_ENGINE_CPUCOMPILER_H
#define CCV_ENGINE_CPUCOMPILER_H

#include "ccv/Engine/Stage.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace ccv {

class KernelModule;

enum class Pipeline : uint8_t {
  /// `ccv-cpu-pipeline`.
  Tuned,
  /// `convert-ccv-to-linalg`, and then plain loops on one thread.
  Portable,
};

struct CPUOptions {
  Pipeline pipeline = Pipeline::Tuned;
  std::string cpu = "native";
  /// A `#ccv.cpu_schedule` to use instead of the op's, or empty.
  std::string schedule;
  /// If not 0, a function that takes more of the stack is an error.
  unsigned maxFrameBytes = 0;
};

/// The HostKernel that an object defines.
inline constexpr llvm::StringLiteral hostEntryName = "ccv_kernel";

/// Compiles a kernel as far as `stage`. Safe to call from many threads.
llvm::Expected<std::string>
compileForCPU(KernelModule kernel, const CPUOptions &options, Stage stage);

} // namespace ccv

#endif // CCV_ENGINE_CPUCOMPILER_H
