//===- Kernel.h - Load and launch a GPU kernel ------------------*- C++ -*-===//

#ifndef CCV_RUNTIME_CUDA_KERNEL_H
#define CCV_RUNTIME_CUDA_KERNEL_H

#include "ccv/Contract/DeviceGrid.h"
#include "ccv/Runtime/CUDA/Mailbox.h"
#include "ccv/Runtime/CallChecks.h"

namespace ccv::cuda {

/// A module of one kernel in one context, which must be current for every
/// method.
class LoadedCode {
public:
  /// `code` is a cubin, or PTX that ends in a null. If this fails, there is
  /// nothing to unload.
  Status load(const char *code);
  Status unload() const;
  Status launch(std::array<int64_t, 3> blocks, int64_t threads, Stream stream,
                void **parameters) const;

private:
  Module module = nullptr;
  Function function = nullptr;
};

/// The kernel of a ccv op.
class Kernel : private LoadedCode {
public:
  Status load(const char *code, const DeviceGeometry &geometry,
              const Mailbox &mailbox);
  using LoadedCode::unload;

  /// Enqueues the call, which must have passed checkCall and be one that the
  /// kernel was compiled for. Does not allocate, wait or read device memory, so
  /// a graph can capture it.
  Status launch(const Call &call, Stream stream) const;

private:
  Status launchGrid(const Call &call, const DeviceGrid<int64_t> &grid,
                    Stream stream) const;

  DeviceGeometry geometry;
  void *mailboxAddress = nullptr;
  int multiprocessors = 0;
};

} // namespace ccv::cuda

#endif // CCV_RUNTIME_CUDA_KERNEL_H
