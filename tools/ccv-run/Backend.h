//===- Backend.h - A target that cases run on -------------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_BACKEND_H
#define CCV_TOOLS_CCV_RUN_BACKEND_H

#include "Benchmark.h"
#include "ccv/Engine/CPUCompiler.h"
#include "ccv/Engine/CUDACompiler.h"
#include "llvm/ADT/ArrayRef.h"

#include <memory>

namespace ccv {

/// Takes calls whose buffers are HostArrays.
class Backend {
public:
  virtual ~Backend() = default;

  /// Empty for the host.
  virtual std::string getDeviceName() const { return {}; }

  virtual llvm::Error run(const Call &call) = 0;
  /// Times a call that has already run. May overwrite its outputs.
  virtual llvm::Expected<Timing> benchmark(const Call &call) = 0;

  /// Times schedules on copies of the operands, and keeps the fastest in the
  /// cache folder.
  virtual llvm::Expected<Tuning> tune(const Call &call,
                                      const TuningOptions &options) = 0;
};

llvm::Expected<std::unique_ptr<Backend>>
createCPUBackend(const CPUOptions &options, unsigned numThreads,
                 const std::string &cacheFolder);

llvm::Expected<std::unique_ptr<Backend>>
createCUDABackend(const CUDAOptions &options, const std::string &cacheFolder);

/// An operand's memory, from its first element to its last, or none.
llvm::MutableArrayRef<char> getBytes(const Call &call, Operand operand);

/// Whether the call writes its states over the old ones.
bool isInPlace(const Call &call);

/// What the copy that a call is timed against moves, in bytes: as much as the
/// tokens and the batch's states take.
struct CopySizes {
  explicit CopySizes(const Call &call);

  /// Where the tokens go.
  Operand destination = Operand::Output;
  size_t tokens, states;
};

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_BACKEND_H
