//===- Driver.h - The CUDA driver, loaded at run time -----------*- C++ -*-===//
//
// Declares the little of the driver API that ccv uses, so that ccv builds with
// no CUDA Toolkit and starts with no driver. The handles are those of cuda.h.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_RUNTIME_CUDA_DRIVER_H
#define CCV_RUNTIME_CUDA_DRIVER_H

#include "ccv/Contract/Status.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

// NOLINTBEGIN(readability-identifier-naming)
struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraphExec_st;
struct CUgraph_st;
struct CUmod_st;
struct CUstream_st;
// NOLINTEND(readability-identifier-naming)

namespace ccv::cuda {

using Context = CUctx_st *;
using Event = CUevent_st *;
using Function = CUfunc_st *;
using Graph = CUgraph_st *;
using GraphExec = CUgraphExec_st *;
using Module = CUmod_st *;
using Stream = CUstream_st *;
using Pointer = unsigned long long;

// NOLINTBEGIN(performance-enum-size): the driver's ABI has these as 32 bits.
enum class Result : unsigned { Success = 0, NotSupported = 801 };
enum class Attribute : unsigned {
  MultiprocessorCount = 16,
  L2CacheSize = 38,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
};
enum class JITOption : unsigned { ErrorLog = 5, ErrorLogSize = 6 };
enum class CaptureMode : unsigned { Global = 0 };
enum class CaptureStatus : unsigned { None = 0, Active = 1 };
enum class LaunchOption : unsigned { ProgrammaticStreamSerialization = 6 };
// NOLINTEND(performance-enum-size)

struct LaunchAttribute {
  LaunchOption option;
  /// A union, of which ccv sets only an int.
  alignas(8) std::array<int, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> blocks, threads;
  unsigned sharedBytes;
  Stream stream;
  const LaunchAttribute *attributes;
  unsigned numAttributes;
};

/// Words a result other than success as "cuInit: CUDA_ERROR_NO_DEVICE (100)".
Status check(const char *function, Result result);

/// A driver function. Calling it gives a Status, which cannot be ignored.
template <typename Signature>
struct Checked;

template <typename... Parameters>
struct Checked<Result(Parameters...)> {
  Status operator()(Parameters... arguments) const {
    return check(name, unchecked(arguments...));
  }

  const char *name;
  Result (*unchecked)(Parameters...) = nullptr;
};

struct Driver {
#define CCV_CUDA_FUNCTION(name, suffix, parameters)                            \
  Checked<Result parameters> name{#name}; // NOLINT(bugprone-macro-parentheses)
#include "ccv/Runtime/CUDA/DriverAPI.def"
};

/// Loads and initializes libcuda.so.1, once, or says why it cannot.
Status loadDriver();

/// loadDriver must have succeeded.
const Driver &getDriver();

/// Loads the driver too, and fails if no context is current.
Status getCurrentContext(Context &context);

/// Holds on to a device's primary context.
class PrimaryContext {
public:
  PrimaryContext() = default;
  PrimaryContext(const PrimaryContext &) = delete;
  PrimaryContext &operator=(const PrimaryContext &) = delete;
  ~PrimaryContext();

  /// Loads the driver too. Call it once.
  Status retain(int ordinal);
  Context get() const { return context; }
  int getDevice() const { return device; }

private:
  int device = 0;
  Context context = nullptr;
};

/// Runs `action`, which returns a Status, with `context` current, and then
/// restores the context that was.
template <typename Action>
Status inContext(Context context, Action action) {
  CCV_TRY(getDriver().cuCtxPushCurrent(context));
  // Also if `action` throws.
  struct Pop {
    void operator()(Context *popped) const {
      warnOnFailure(getDriver().cuCtxPopCurrent(popped));
    }
  };
  std::unique_ptr<Context, Pop> guard(&context);
  Status status = action();
  Status popped = getDriver().cuCtxPopCurrent(guard.release());
  return status.failed() ? status : popped;
}

} // namespace ccv::cuda

#endif // CCV_RUNTIME_CUDA_DRIVER_H
