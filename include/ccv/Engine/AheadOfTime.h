//===- AheadOfTime.h - Kernels for programs without LLVM --------*- C++ -*-===//

#ifndef CCV_ENGINE_AHEADOFTIME_H
#define CCV_ENGINE_AHEADOFTIME_H

#include "ccv/Engine/Compiler.h"

namespace ccv {

struct NamedSource {
  /// Of the C function.
  std::string name;
  Source source;
};

struct LibraryOptions {
  /// Levels of x86-64, such as "x86-64-v3", or "aarch64" alone. With CUDA there
  /// is one, which tells only what the host is.
  std::vector<std::string> cpus;
  /// Its own `cpu` is ignored.
  CompileOptions compile;
};

struct Library {
  /// To be linked with libccv_runtime.
  std::string object;
  /// The C declarations of its functions, in terms of ccv-c/Types.h.
  std::string declarations;
  /// Whether they need ccv-c/Function.h too.
  bool hasFunctions;
};

llvm::Expected<Library> compileAheadOfTime(llvm::ArrayRef<NamedSource> sources,
                                           const LibraryOptions &options);

} // namespace ccv

#endif // CCV_ENGINE_AHEADOFTIME_H
