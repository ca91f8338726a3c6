//===- CPUTarget.cpp - Tests on this CPU ----------------------------------===//

#include "ExactThreads.h"
#include "Target.h"
#include "ccv/Engine/Engine.h"
#include "llvm/Support/MathExtras.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace ccv;
using namespace ccv::test;

namespace {

class CPUTarget : public Target {
public:
  CPUTarget(CompileOptions options, unsigned threads)
      : engine(cantFail(
            Engine::create({std::move(options), nullptr, getKernelFolder()}))),
        numThreads(threads) {}

  std::shared_ptr<char> allocate(size_t bytes, bool guardInFront) override {
    size_t page = getpagesize();
    size_t usable = llvm::alignTo(bytes, page);
    size_t total = usable + (2 * page);
    auto *base = static_cast<char *>(
        mmap(nullptr, total, PROT_NONE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    if (base == MAP_FAILED ||
        mprotect(base + page, usable, PROT_READ | PROT_WRITE) != 0)
      llvm::reportFatalUsageError("cannot map memory for a test");
    return {base + page + (guardInFront ? 0 : usable - bytes),
            [=](char *) { munmap(base, total); }};
  }

  llvm::Error launch(const Call &call) override {
    if (requested.parallelFor)
      return engine->run(call, requested);
    return engine->run(call, getExactThreads(requested.numThreads
                                                 ? requested.numThreads
                                                 : numThreads));
  }

  bool checksBeforeWriting() const override { return true; }

private:
  std::unique_ptr<Engine> engine;
  unsigned numThreads;
};

} // namespace

std::unique_ptr<Target> test::createCPUTarget(CompileOptions options,
                                              unsigned threads) {
  return std::make_unique<CPUTarget>(std::move(options), threads);
}
