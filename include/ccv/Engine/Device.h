//===- Device.h - Memory and a clock for the host or a GPU ------*- C++ -*-===//
//
// An engine runs on whatever its caller provides. The tuner and ccv-run are
// such callers, and this is how they get memory and time calls on either
// target.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_ENGINE_DEVICE_H
#define CCV_ENGINE_DEVICE_H

#include "ccv/Contract/Call.h"
#include "ccv/Engine/Tuner/Tuning.h"
#include "ccv/Runtime/Executor.h"

#include <memory>

namespace ccv {

/// This class is the host, and CUDADevice is a GPU.
class Device {
public:
  explicit Device(const Executor &executor = {}) : executor(executor) {}
  Device(const Device &) = delete;
  Device &operator=(const Device &) = delete;
  virtual ~Device() = default;

  virtual bool isHost() const { return true; }
  const Executor &getExecutor() const { return executor; }

  /// The memory starts on a multiple of `getAlignment`.
  virtual llvm::Expected<std::shared_ptr<char>> allocate(size_t bytes);
  /// On the host, addresses this far apart share a set of the first cache.
  virtual int64_t getAlignment() const { return 4096; }

  /// Either side may be the host's. It has arrived when this returns.
  virtual llvm::Error copy(void *to, const void *from, size_t bytes);

  /// Returns the seconds that `work` takes, with all that it enqueues.
  virtual llvm::Expected<double> time(llvm::function_ref<llvm::Error()> work);

  /// How many copies of its operands a call should rotate over when it is
  /// timed.
  virtual size_t countCopies(const Call &) const { return 1; }

  /// Takes the number of such a copy.
  using WorkFn = std::function<llvm::Error(size_t)>;
  /// Returns what times `work`, over and over.
  virtual llvm::Expected<TimedFn> record(size_t numCopies, WorkFn work);

protected:
  Executor executor;
};

} // namespace ccv

#endif // CCV_ENGINE_DEVICE_H
