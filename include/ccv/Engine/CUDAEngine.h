//===- CUDAEngine.h - Compile and run on a GPU ------------------*- C++ -*-===//

#ifndef CCV_ENGINE_CUDAENGINE_H
#define CCV_ENGINE_CUDAENGINE_H

#include "ccv/Engine/CUDACompiler.h"
#include "ccv/Engine/KernelCache.h"

#include <memory>

namespace ccv {

/// Checks `arch` against the current device, or picks the newest that it runs.
Status resolveArchitecture(std::string &arch);

/// Launches calls in a context that the caller owns, on the caller's device
/// pointers and streams. Safe to use from many threads.
class CUDAEngine {
public:
  /// `context` must outlive the engine. It need not be current, now or later.
  static llvm::Expected<std::unique_ptr<CUDAEngine>>
  create(cuda::Context context, CUDAOptions options,
         std::string cacheFolder = "", size_t maxKernels = defaultMaxKernels);
  ~CUDAEngine();

  /// Checks `call` as far as the host can, and enqueues it. If an earlier
  /// launch is known to have broken an R rule, reports and clears that instead.
  /// Once the call has its kernel, a graph can capture this and replay it on
  /// other offsets. A kernel that was captured stays loaded as long as the
  /// engine lives.
  llvm::Error launch(const Call &call, cuda::Stream stream);

  /// Makes sure that `call` has a kernel, and returns the seconds that it took
  /// to compile and load, now or earlier.
  llvm::Expected<double> prepare(const Call &call);

  /// Has later engines on the same cache folder use `schedule` for the kernel
  /// of `call`, which has passed checkTypes.
  llvm::Error keep(const Call &call, const std::string &schedule);

  /// Waits for the context, and then reports and clears any R rule that a
  /// launch has broken since the last time.
  llvm::Error checkStatus();

  /// Its `arch` is never empty.
  const CUDAOptions &getOptions() const { return options; }
  KernelCounts getCounts() const { return kernels.getCounts(); }

private:
  CUDAEngine(cuda::Context context, std::shared_ptr<cuda::Mailbox> mailbox,
             CUDAOptions given, std::string cacheFolder, size_t maxKernels)
      : context(context), mailbox(std::move(mailbox)),
        options(std::move(given)),
        kernels(std::move(cacheFolder), options.arch + " " + options.schedule,
                maxKernels) {}

  // The context must be current.
  llvm::Expected<KernelCache<cuda::Kernel>::Lease> getKernel(const Call &call,
                                                             bool mayWait);

  cuda::Context context;
  std::shared_ptr<cuda::Mailbox> mailbox;
  CUDAOptions options;
  KernelCache<cuda::Kernel> kernels;
};

} // namespace ccv

#endif // CCV_ENGINE_CUDAENGINE_H
