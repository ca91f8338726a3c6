//===- Engine.h - Compile, cache and run ------------------------*- C++ -*-===//

#ifndef CCV_ENGINE_ENGINE_H
#define CCV_ENGINE_ENGINE_H

#include "ccv/Engine/Compiler.h"
#include "ccv/Engine/DiskCache.h"
#include "ccv/Engine/Linker.h"
#include "ccv/Engine/LoadedCache.h"
#include "ccv/Engine/Tuner/Tuning.h"
#include "ccv/Support/Errors.h"

namespace ccv {
class Device;

struct EngineOptions {
  CompileOptions compile;
  /// For a GPU. It must outlive the engine, and need never be current.
  cuda::Context context = nullptr;
  /// Where compiled code is kept between runs, or empty.
  std::string cacheFolder;
  size_t maxKernels = defaultMaxKernels;
};

struct KernelCounts {
  int64_t compiled = 0, fromDisk = 0;
};

/// Compiles kernels and whole functions in this process, for the CPU or for one
/// GPU, and runs them on the caller's memory. Safe to use from many threads.
class Engine {
public:
  using Lease = LoadedCache<LinkedExecutable>::Lease;

  /// Fails if this machine cannot run the code that the options ask for.
  static llvm::Expected<std::unique_ptr<Engine>> create(EngineOptions options);
  ~Engine();

  /// Checks `call` and runs it. On an error nothing has been written.
  ///
  /// On a GPU this checks what the host can, and enqueues the call. If an
  /// earlier launch is known to have broken an R rule, it reports and clears
  /// that instead. Once the call has its kernel, a graph can capture this and
  /// replay it on other offsets. That kernel then stays loaded.
  llvm::Error run(const Call &call, const Executor &executor);

  /// Makes sure that `call` has a kernel, and returns the seconds that it took
  /// to compile and load, now or earlier. Reads no buffer.
  llvm::Expected<double> prepare(const Call &call);

  /// The same for a whole function, which stays loaded while the lease lives.
  llvm::Expected<Lease> prepare(const Source &function);
  llvm::Error run(const Lease &function, const CcvFunctionCall &call);

  /// Waits for the GPU, if there is one, and then reports and clears any R rule
  /// that a launch has broken since the last time.
  llvm::Error checkStatus();

  /// Times schedules on copies of the operands, and has the winner serve later
  /// calls of the same kernel and phase. `call` is in the memory of `device`.
  llvm::Expected<Tuning> tune(const Call &call, Device &device,
                              const TuningOptions &tuningOptions);

  /// Compiles `kernel` as far as `stage`, as `run` would.
  llvm::Expected<std::string> print(const Specialization &kernel,
                                    Stage stage) const;

  /// Null for a CPU.
  cuda::Context getContext() const { return context; }
  /// Such as "x86-64-v3" or "sm_90".
  const std::string &getTargetName() const { return targetName; }
  KernelCounts getCounts() const { return {numCompiled, numFromDisk}; }

private:
  class Candidates;

  explicit Engine(EngineOptions given);
  Status initialize();

  /// Runs `action`, which returns a Status, with the GPU's context current.
  template <typename Action>
  llvm::Error onTarget(Action action) const {
    return toError(context ? cuda::inContext(context, action) : action());
  }

  /// Takes the code from disk if it can. `describeWinners` tells which of the
  /// tuner's schedules the code depends on.
  llvm::Expected<Lease> load(std::string_view key,
                             llvm::function_ref<Source()> getSource,
                             llvm::function_ref<std::string()> describeWinners,
                             bool mayWait);
  llvm::Expected<Lease> loadKernel(const Call &call, bool mayWait);

  /// Its tuning file changes only under the compiler's lock.
  CompileOptions options;
  cuda::Context context;
  std::shared_ptr<cuda::Mailbox> mailbox;
  std::string targetName;
  /// All of the options that code depends on.
  std::string optionsKey;

  DiskCache disk;
  std::unique_ptr<Linker> linker = std::make_unique<Linker>();
  LoadedCache<LinkedExecutable> loaded;
  std::atomic<int64_t> numCompiled = 0, numFromDisk = 0;
};

} // namespace ccv

#endif // CCV_ENGINE_ENGINE_H
