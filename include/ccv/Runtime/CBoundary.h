//===- CBoundary.h - Between the C structs and C++ --------------*- C++ -*-===//

#ifndef CCV_RUNTIME_CBOUNDARY_H
#define CCV_RUNTIME_CBOUNDARY_H

#include "ccv-c/Types.h"
#include "ccv/Runtime/CUDA/Driver.h"
#include "ccv/Runtime/CallChecks.h"
#include "ccv/Runtime/Executor.h"

#include <exception>
#include <new>

namespace ccv {

/// Refuses a pointer that is null.
Status checkPointer(const char *name, const void *pointer);

/// Copies a struct that starts with its size to one of `size` zeros. A newer
/// caller's may be longer, as long as it sets no field that is unknown here.
Status readStruct(const char *name, const void *from, size_t firstSize,
                  void *to, size_t size);

/// A CcvCall is never shorter, and a CcvFunctionCall never as long.
inline constexpr size_t firstCallSize =
    offsetof(CcvCall, stream) + sizeof(void *);

/// Takes either of those two.
template <typename CCall>
Status readExecutor(const CCall &call, Executor &executor) {
  if (call.numThreads < 0 || call.numThreads > Executor::maxThreads)
    return violation("argument", "numThreads",
                     "0 to " + std::to_string(Executor::maxThreads),
                     std::to_string(call.numThreads));
  executor = {static_cast<unsigned>(call.numThreads), call.parallelFor,
              call.parallelContext, static_cast<cuda::Stream>(call.stream)};
  return Status::success();
}

/// What a CcvCall says. Nothing in it has been held to the constraints.
struct Request {
  Status read(const CcvCall *given);

  Call call;
  Executor executor;
};

CcvStatus report(CcvStatus status, const char *text, char *message);
CcvStatus report(const Status &status, char *message);

/// Runs `action`, which returns a Status, and lets no exception out.
template <typename Action>
CcvStatus runForC(char *message, Action action) {
  try {
    return report(action(), message);
  } catch (const std::bad_alloc &) {
    return report(CcvOutOfMemory, "out of memory", message);
  } catch (const std::exception &exception) {
    return report(CcvFailure, exception.what(), message);
  }
}

} // namespace ccv

#endif // CCV_RUNTIME_CBOUNDARY_H
