//===- Mailbox.cpp - Where kernels report their faults --------------------===//

#include "ccv/Runtime/CUDA/Mailbox.h"

using namespace ccv;
using namespace ccv::cuda;

Status Mailbox::open(std::shared_ptr<Mailbox> &mailbox) {
  static std::mutex mutex;
  static std::map<Context, std::weak_ptr<Mailbox>> byContext;
  Context context = nullptr;
  CCV_TRY(getCurrentContext(context));
  std::scoped_lock lock(mutex);
  mailbox = byContext[context].lock();
  if (mailbox)
    return Status::success();

  constexpr unsigned mapForDevice = 2;
  auto created = std::make_shared<Mailbox>();
  void *memory = nullptr;
  CCV_TRY(getDriver().cuMemHostAlloc(&memory, numFaults * sizeof(uint32_t),
                                     mapForDevice));
  created->context = context;
  created->words = new (memory) std::atomic<uint32_t>[numFaults]();
  byContext[context] = mailbox = created;
  return Status::success();
}

Mailbox::~Mailbox() {
  if (words)
    warnOnFailure(
        inContext(context, [&] { return getDriver().cuMemFreeHost(words); }));
}

void Mailbox::addAssertion(std::string_view message) {
  std::scoped_lock lock(mutex);
  assertions.emplace(hashText(message), message);
}

Status Mailbox::waitForFault() {
  CCV_TRY(getDriver().cuCtxSynchronize());
  return take("otherwise on the device");
}

Status Mailbox::take(const char *found) {
  Status first = Status::success();
  for (unsigned fault = 0; fault < numFaults; ++fault) {
    if (words[fault].load(std::memory_order_relaxed) == 0)
      continue;
    uint32_t word = words[fault].exchange(0);
    if (word == 0 || first.failed())
      continue;
    std::scoped_lock lock(mutex);
    first = fault == failedAssertion
                ? Status::failure(assertions[word], Status::Kind::InvalidValue)
                : violation(static_cast<Rule>(fault), found);
  }
  return first;
}
