//===- LoadedCode.h - An executable's part on a GPU -------------*- C++ -*-===//

#ifndef CCV_RUNTIME_CUDA_LOADEDCODE_H
#define CCV_RUNTIME_CUDA_LOADEDCODE_H

#include "ccv/Runtime/CUDA/Mailbox.h"
#include "ccv/Runtime/Descriptor.h"

namespace ccv::cuda {

/// The modules and constants of a descriptor in one context, which must be
/// current for every method.
class LoadedCode {
public:
  /// After a failure, `unload` frees what it got.
  Status load(const Descriptor &descriptor);
  /// Nothing of it may be running.
  Status unload() const;

  /// Enqueues a kernel's call, on a grid that fits it. Does not allocate, wait
  /// or read device memory, so a graph can capture it.
  Status launch(const Call &call, Stream stream) const;

  /// Enqueues one module on a grid that a function has planned.
  Status launch(size_t module, std::array<int64_t, 3> blocks, int64_t threads,
                Stream stream, void **parameters,
                bool startsEarly = false) const;

  Pointer getConstant(size_t number) const { return constants[number]; }
  Mailbox &getMailbox() const { return *mailbox; }

private:
  struct Kernel {
    Module module;
    Function function;
    DeviceGeometry geometry;
  };

  template <typename Grid>
  Status launchGrid(size_t module, const Call &call, const Grid &grid,
                    Stream stream, bool startsEarly = false) const;

  std::shared_ptr<Mailbox> mailbox;
  std::vector<Kernel> kernels;
  std::vector<Pointer> constants;
  int multiprocessors = 0;
};

} // namespace ccv::cuda

#endif // CCV_RUNTIME_CUDA_LOADEDCODE_H
