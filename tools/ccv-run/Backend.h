//===- Backend.h - A target that cases run on -------------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_BACKEND_H
#define CCV_TOOLS_CCV_RUN_BACKEND_H

#include "Benchmark.h"
#include "ccv/Engine/CPUCompiler.h"

#include <memory>

namespace ccv {

/// Takes calls whose buffers are contiguous and in host memory.
class Backend {
public:
  virtual ~Backend() = default;

  virtual llvm::Error run(const Call &call) = 0;
  /// Times a call that has already run. Overwrites its outputs.
  virtual llvm::Expected<Timing> benchmark(const Call &call) = 0;
};

llvm::Expected<std::unique_ptr<Backend>>
createCPUBackend(const CPUOptions &options, unsigned numThreads);

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_BACKEND_H
