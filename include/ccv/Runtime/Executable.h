//===- Executable.h - A kernel or a function, ready to run ------*- C++ -*-===//
//
// An executable is a descriptor and an entry point. The engine makes one from
// what it compiles, and a library of ccv-compile from what it holds. A kernel
// is one that allocates nothing and has no results.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_RUNTIME_EXECUTABLE_H
#define CCV_RUNTIME_EXECUTABLE_H

#include "ccv/Runtime/CUDA/LoadedCode.h"
#include "ccv/Runtime/Executor.h"

namespace ccv {

/// Host code. It takes and gives 64-bit words, as MLIR flattens its types.
using EntryPoint = void (*)(const int64_t *arguments, int64_t *results);

/// Safe to run from many threads.
class Executable {
public:
  /// Takes the bytes of a Descriptor. Code for a GPU goes into the context that
  /// is current, as it must be for all the other methods. If this fails, there
  /// is nothing to unload.
  Status load(const char *bytes, EntryPoint entry);
  /// Waits for the GPU, if there is one.
  Status unload() const;

  const Descriptor &getDescriptor() const { return descriptor; }
  /// Null on a CPU.
  const cuda::LoadedCode *getDeviceCode() const { return device.get(); }

  /// Runs a kernel, or on a GPU enqueues it. The call must have passed
  /// checkCall, and be one that the kernel was compiled for.
  Status launch(const Call &call, const Executor &executor) const;

  /// Checks a CcvCall or a CcvFunctionCall, whichever this takes, and runs it.
  Status call(const void *cCall) const;

private:
  Descriptor descriptor;
  /// Null for a GPU's kernel, which the runtime launches by itself.
  EntryPoint entry = nullptr;
  std::unique_ptr<cuda::LoadedCode> device;
};

} // namespace ccv

#endif // CCV_RUNTIME_EXECUTABLE_H
