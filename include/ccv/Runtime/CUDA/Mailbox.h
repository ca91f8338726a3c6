//===- Mailbox.h - Where kernels report their faults ------------*- C++ -*-===//

#ifndef CCV_RUNTIME_CUDA_MAILBOX_H
#define CCV_RUNTIME_CUDA_MAILBOX_H

#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Runtime/CUDA/Driver.h"

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

namespace ccv::cuda {

/// Host memory that a GPU can write, so that a call learns of an earlier one's
/// fault without waiting. All that is loaded in one context shares one. Safe to
/// use from many threads.
class Mailbox {
public:
  /// Finds or makes the mailbox of the current context.
  static Status open(std::shared_ptr<Mailbox> &mailbox);

  Mailbox() = default;
  Mailbox(const Mailbox &) = delete;
  Mailbox &operator=(const Mailbox &) = delete;
  /// No kernel that was given its address may be running.
  ~Mailbox();

  /// With unified addressing, this is the GPU's address too.
  void *getAddress() const { return words; }

  /// Makes `message` known, since a kernel reports only its hash.
  void addAssertion(std::string_view message);

  /// Returns the first of the faults that have arrived, and clears them all.
  Status takeFault() { return take("otherwise in an earlier call on the GPU"); }

  /// The same after all work has ended. The context must be current.
  Status waitForFault();

private:
  Status take(const char *found);

  Context context = nullptr;
  std::atomic<uint32_t> *words = nullptr;
  std::mutex mutex;
  std::map<uint32_t, std::string> assertions;
};

} // namespace ccv::cuda

#endif // CCV_RUNTIME_CUDA_MAILBOX_H
