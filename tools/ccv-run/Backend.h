//===- Backend.h - A target that cases run on -------------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_BACKEND_H
#define CCV_TOOLS_CCV_RUN_BACKEND_H

#include "Benchmark.h"
#include "ccv/Engine/CPUCompiler.h"
#include "ccv/Engine/CUDACompiler.h"
#include "llvm/ADT/ArrayRef.h"

#include <memory>

namespace ccv {

/// Takes calls whose buffers are contiguous and in host memory.
class Backend {
public:
  virtual ~Backend() = default;

  /// Empty for the host.
  virtual std::string getDeviceName() const { return {}; }

  virtual llvm::Error run(const Call &call) = 0;
  /// Times a call that has already run. May overwrite its outputs.
  virtual llvm::Expected<Timing> benchmark(const Call &call) = 0;
};

llvm::Expected<std::unique_ptr<Backend>>
createCPUBackend(const CPUOptions &options, unsigned numThreads);

llvm::Expected<std::unique_ptr<Backend>>
createCUDABackend(const CUDAOptions &options);

/// The memory of a contiguous operand, which is empty if it is absent.
inline llvm::MutableArrayRef<char> getBytes(const Call &call, Operand operand) {
  const std::optional<Buffer> &buffer = call.buffers[operand];
  if (!buffer)
    return {};
  size_t bytes = getByteWidth(buffer->type.elementType);
  for (int64_t dim = 0; dim < buffer->type.rank; ++dim)
    bytes *= buffer->type.shape[dim];
  return {static_cast<char *>(buffer->data), bytes};
}

inline bool isInPlace(const Call &call) {
  return call.buffers[Operand::InitialState]->data ==
         call.buffers[Operand::FinalState]->data;
}

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_BACKEND_H
