//===- CPUEngine.h - Compile and run on this CPU ----------------*- C++ -*-===//

#ifndef CCV_ENGINE_CPUENGINE_H
#define CCV_ENGINE_CPUENGINE_H

#include "ccv/Engine/CPUCompiler.h"
#include "ccv/Engine/KernelCache.h"
#include "ccv/Engine/Tuner/Tuning.h"
#include "ccv/Runtime/HostLaunch.h"

#include <memory>

namespace llvm::orc {
class JITDylib;
class LLJIT;
} // namespace llvm::orc

namespace ccv {

/// Runs calls, and compiles a kernel in process for each new specialization.
/// Safe to use from many threads.
class CPUEngine {
public:
  /// Fails if this machine cannot run code for `options.cpu`.
  static llvm::Expected<std::unique_ptr<CPUEngine>>
  create(CPUOptions options, std::string cacheFolder = "",
         size_t maxKernels = defaultMaxKernels);
  ~CPUEngine();

  /// Checks `call` and runs it. On an error nothing has been written.
  llvm::Error run(const Call &call, const Executor &executor);

  /// Makes sure that `call` has a kernel, and returns the seconds that it took
  /// to compile, now or earlier. Reads no buffer.
  llvm::Expected<double> prepare(const Call &call);

  /// Times schedules on copies of the operands, and has the winner serve all
  /// later calls that share the kernel of `call`.
  llvm::Expected<Tuning> tune(const Call &call, const Executor &executor,
                              const TuningOptions &tuningOptions);

  /// Compiles `kernel` as far as `stage`, with any schedule that was kept.
  llvm::Expected<std::string> print(const Specialization &kernel,
                                    Stage stage) const;

  const CPUOptions &getOptions() const { return options; }
  KernelCounts getCounts() const { return kernels.getCounts(); }

private:
  class Candidates;

  struct Kernel {
    HostKernel function;
    llvm::orc::JITDylib *library;
  };

  CPUEngine(CPUOptions options, std::unique_ptr<llvm::orc::LLJIT> jit,
            std::string cacheFolder, std::string targetName, size_t maxKernels);

  llvm::Expected<KernelCache<Kernel>::Lease> getKernel(const Call &call);
  /// Returns whether it is on disk too.
  bool keep(const Specialization &kernel, llvm::StringRef schedule,
            llvm::StringRef object);

  // The compiler's lock must be held for these.
  llvm::Expected<Kernel> load(llvm::StringRef object);
  void unload(const Kernel &kernel);

  CPUOptions options;
  std::unique_ptr<llvm::orc::LLJIT> jit;
  unsigned numLibraries = 0;
  KernelCache<Kernel> kernels;
};

} // namespace ccv

#endif // CCV_ENGINE_CPUENGINE_H
