//===- CPUEngineTest.cpp - Kernel reuse, threads and allocation -----------===//

#include "ccv/Engine/CPUEngine.h"

#include "Compare.h"
#include "Support/Problem.h"
#include "ccv-c/Engine.h"

#include <atomic>
#include <thread>

using namespace ccv;
using namespace ccv::test;

static std::atomic<int64_t> numAllocations = 0;
static thread_local bool isOutOfMemory = false;

// Generated code cannot allocate, since it may call nothing but the runtime.
// These count what the C++ around it does.
void *operator new(size_t size) {
  ++numAllocations;
  void *memory =
      isOutOfMemory ? nullptr : std::malloc(std::max<size_t>(size, 1));
  if (!memory)
    throw std::bad_alloc();
  return memory;
}
void *operator new(size_t size, const std::nothrow_t &) noexcept {
  return std::malloc(std::max<size_t>(size, 1));
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

namespace {

class Engine : public testing::Test {
protected:
  testing::AssertionResult check(const Problem &problem) {
    FixtureCase fixture = problem.getFixture();
    HostCall call = cantFail(HostCall::create(fixture));
    if (llvm::Error error = engine->run(call.getCall(false), executor))
      return succeeds(std::move(error));
    return succeeds(compareOutputs(fixture, call));
  }

  std::unique_ptr<CPUEngine> engine = cantFail(CPUEngine::create({}));
  Executor executor{2};
};

TEST_F(Engine, CompilesOnlyForANewSpecialization) {
  EXPECT_TRUE(check({ElementType::F32, 4, 1, 0, 16, {1024}}));
  EXPECT_TRUE(check({ElementType::F32, 4, 1, 0, 16, {1025}}));
  EXPECT_TRUE(check({ElementType::F32, 4, 1, 0, 1, {1, 1}}));
  EXPECT_TRUE(check({ElementType::F32, 4, 1, 0, 37, {0}}));
  EXPECT_EQ(engine->getCounts().compiled, 1);
  EXPECT_TRUE(check({ElementType::F32, 4, 2, 0, 16, {3}}));
  EXPECT_EQ(engine->getCounts().compiled, 2);
}

TEST_F(Engine, AWarmCallAllocatesNothing) {
  HostCall operands = cantFail(HostCall::create(
      Problem{ElementType::F16, 4, 1, 2, 64, {3000, 1}}.getFixture()));
  Call call = operands.getCall(true);
  int64_t cold = numAllocations;
  cantFail(engine->run(call, executor));
  int64_t warm = numAllocations;
  cantFail(engine->run(call, executor));
  EXPECT_EQ(numAllocations, warm);
  EXPECT_GT(warm, cold);
}

TEST(OutOfMemory, IsAStatusInC) {
  CcvEngine *engine = nullptr;
  CcvMessage message;
  isOutOfMemory = true;
  CcvStatus status = ccvCreateEngine(nullptr, &engine, message);
  isOutOfMemory = false;
  EXPECT_EQ(status, CcvOutOfMemory);
  EXPECT_STREQ(message, "out of memory");
  EXPECT_EQ(engine, nullptr);
}

TEST_F(Engine, ManyCallersShareOneEngineAndPool) {
  std::array<std::thread, 4> callers;
  for (auto [index, caller] : llvm::enumerate(callers))
    caller = std::thread([this, taps = static_cast<int64_t>(2 + (index % 2))] {
      for (int repeat = 0; repeat < 20; ++repeat)
        EXPECT_TRUE(check({ElementType::F32, taps}));
    });
  for (std::thread &caller : callers)
    caller.join();
  EXPECT_EQ(engine->getCounts().compiled, 2);
}

} // namespace
