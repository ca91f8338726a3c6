//===- CPUEngineTest.cpp - Kernel reuse, threads and allocation -----------===//

#include "ccv/Engine/Engine.h"

#include "Compare.h"
#include "Support/Problem.h"
#include "ccv-c/Engine.h"
#include "llvm/ADT/StringExtras.h"

#include <atomic>
#include <fstream>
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

/// The bytes of executable memory that no file backs.
static size_t measureGeneratedCode() {
  size_t bytes = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    llvm::SmallVector<llvm::StringRef> fields;
    llvm::SplitString(line, fields, " ");
    auto [begin, end] = fields[0].split('-');
    if (fields[1] == "r-xp" && fields.size() == 5)
      bytes += std::stoull(end.str(), nullptr, 16) -
               std::stoull(begin.str(), nullptr, 16);
  }
  return bytes;
}

namespace {

class HostEngine : public testing::Test {
protected:
  testing::AssertionResult check(const Problem &problem) {
    FixtureCase fixture = problem.getFixture();
    HostCall call = cantFail(HostCall::create(fixture));
    if (llvm::Error error = engine->run(call.getCall(false), executor))
      return succeeds(std::move(error));
    return succeeds(compareOutputs(fixture, call));
  }

  std::unique_ptr<Engine> engine = cantFail(Engine::create({}));
  Executor executor{2};
};

TEST_F(HostEngine, CompilesOnlyForANewSpecialization) {
  EXPECT_TRUE(check({ElementType::F32, 4, 1, 0, 16, {1024}}));
  EXPECT_TRUE(check({ElementType::F32, 4, 1, 0, 16, {1025}}));
  EXPECT_TRUE(check({ElementType::F32, 4, 1, 0, 1, {1, 1}}));
  EXPECT_TRUE(check({ElementType::F32, 4, 1, 0, 37, {0}}));
  EXPECT_EQ(engine->getCounts().compiled, 1);
  EXPECT_TRUE(check({ElementType::F32, 4, 2, 0, 16, {3}}));
  EXPECT_EQ(engine->getCounts().compiled, 2);
}

TEST_F(HostEngine, GivesBackTheMemoryOfAKernelThatItUnloads) {
  engine = cantFail(Engine::create({{}, nullptr, "", /*maxKernels=*/1}));
  size_t before = measureGeneratedCode();
  EXPECT_TRUE(check({ElementType::F32, 1}));
  size_t withOne = measureGeneratedCode();
  EXPECT_GT(withOne, before);
  EXPECT_TRUE(check({ElementType::F32, 2}));
  EXPECT_TRUE(check({ElementType::F32, 1}));
  EXPECT_EQ(measureGeneratedCode(), withOne);
  EXPECT_EQ(engine->getCounts().compiled, 3);
}

TEST_F(HostEngine, KeepsAKernelThatIsRunning) {
  engine = cantFail(Engine::create({{}, nullptr, "", /*maxKernels=*/1}));
  // The kernel is on the stack while it waits for its items.
  std::function<void()> loadOthers = [&] {
    executor = {1};
    EXPECT_TRUE(check({ElementType::F32, 1}));
    EXPECT_TRUE(check({ElementType::F32, 2}));
  };
  FixtureCase fixture =
      Problem{ElementType::F32, 3, 1, 0, 16, {300}}.getFixture();
  HostCall call = cantFail(HostCall::create(fixture));
  auto runLate = [](void *before, CcvTask task, void *closure, int64_t count) {
    std::thread(*static_cast<std::function<void()> *>(before)).join();
    for (int64_t item = 0; item < count; ++item)
      task(closure, item);
  };
  cantFail(engine->run(call.getCall(false), {0, runLate, &loadOthers}));
  EXPECT_TRUE(succeeds(compareOutputs(fixture, call)));
  EXPECT_EQ(engine->getCounts().compiled, 3);
}

TEST_F(HostEngine, AWarmCallAllocatesNothing) {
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

TEST_F(HostEngine, ManyCallersShareOneEngineAndPool) {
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
