//===- CUDAEngineTest.cpp - Graphs, contexts and the status word ----------===//

#include "ccv/Engine/CUDAEngine.h"

#include "Compare.h"
#include "Support/Target.h"
#include "ccv/Engine/Errors.h"

#include <cstring>
#include <gmock/gmock.h>
#include <thread>

using namespace ccv;
using namespace ccv::test;
using testing::StartsWith;

namespace {

class CUDALaunch : public testing::Test {
protected:
  CUDALaunch() {
    HostCall host = cantFail(HostCall::create(problem.getFixture()));
    call = host.getCall(false);
    for (Operand operand : allOperands)
      if (host.arrays[operand]) {
        memory.push_back(Target::get("CUDAForward")
                             .allocate(host[operand].getNumBytes(), true));
        call.buffers[operand]->data = memory.back().get();
      }
  }

  /// Puts the problem in the device's buffers, has `run` run it, and compares.
  template <typename Fn>
  testing::AssertionResult check(Fn run) {
    FixtureCase fixture = problem.getFixture();
    HostCall host = cantFail(HostCall::create(fixture));
    for (Operand operand : allOperands)
      if (host.arrays[operand])
        std::memcpy(call.buffers[operand]->data, host[operand].getData(),
                    host[operand].getNumBytes());
    if (llvm::Error error = run())
      return succeeds(std::move(error));
    if (llvm::Error error = engine->checkStatus())
      return succeeds(std::move(error));
    for (Operand operand : allOperands)
      if (host.arrays[operand])
        std::memcpy(host[operand].getData(), call.buffers[operand]->data,
                    host[operand].getNumBytes());
    return succeeds(compareOutputs(fixture, host));
  }

  llvm::Error launch() { return engine->launch(call, device.getStream()); }
  int32_t *getOffsets() {
    return static_cast<int32_t *>(call.buffers[Operand::Offsets]->data);
  }

  CUDADevice &device = getDevice();
  std::unique_ptr<CUDAEngine> engine =
      cantFail(CUDAEngine::create(device.getContext(), {}));
  Problem problem{ElementType::BF16, 4, 1, 2, 264, {1, 1, 1, 61}};
  Call call;
  std::vector<std::shared_ptr<char>> memory;
};

TEST_F(CUDALaunch, AGraphReplaysWithOtherOffsets) {
  ASSERT_TRUE(succeeds(engine->prepare(call).takeError()));
  DeviceGraph graph;
  ASSERT_TRUE(succeeds(
      toError(device.capture([&] { return toStatus(launch()); }, graph))));

  for (std::vector<int64_t> lengths : {std::vector<int64_t>{1, 1, 1, 61},
                                       {64, 0, 0, 0},
                                       {16, 16, 16, 16},
                                       {0, 33, 2, 29}}) {
    problem.lengths = std::move(lengths);
    EXPECT_TRUE(check([&] {
      return toError(
          cuda::getDriver().cuGraphLaunch(graph.handle, device.getStream()));
    }));
  }
}

TEST_F(CUDALaunch, TheStatusWordStaysSetUntilItIsRead) {
  EXPECT_TRUE(check([&] { return launch(); }));
  getOffsets()[0] = 1;
  ASSERT_TRUE(succeeds(launch()));
  ASSERT_FALSE(cuda::getDriver().cuCtxSynchronize().failed());
  getOffsets()[0] = 0;
  ASSERT_TRUE(succeeds(launch()));
  EXPECT_THAT(toString(engine->checkStatus()), StartsWith("R1: "));
  EXPECT_TRUE(check([&] { return launch(); }));
}

TEST_F(CUDALaunch, NeedsNoCurrentContextAndLeavesNone) {
  std::thread([&] {
    EXPECT_TRUE(check([&] { return launch(); }));
    int ordinal = 0;
    EXPECT_TRUE(cuda::getDriver().cuCtxGetDevice(&ordinal).failed());
  }).join();
}

TEST_F(CUDALaunch, RefusesAnAddressThatWouldTrap) {
  void *&input = call.buffers[Operand::Input]->data;
  memory.push_back(Target::get("CUDAForward").allocate(1 << 16, true));
  input = memory.back().get() + 1;
  EXPECT_THAT(toString(launch()), StartsWith("memory: input: "));
  // A new alignment is no new kernel.
  input = memory.back().get() + 2;
  EXPECT_TRUE(check([&] { return launch(); }));
  EXPECT_EQ(engine->getCounts().compiled, 1);
}

/// With a channel for each of 32 threads, this needs more blocks than fit in y.
TEST(CUDAGrid, ContinuesAlongZ) {
  std::unique_ptr<Target> target = createCUDATarget(
      {"",
       "#ccv.cuda_schedule<token_tile = 8, sequence_cost = 1, threads = 32, "
       "rows = 1, lanes = 1, registers = 64, window = true>"},
      sim::Order::Forward);
  Problem problem{ElementType::F16, 1, 1, 0, (65535 * 32) + 40, {1}};
  problem.silu = false;
  EXPECT_TRUE(target->check(problem.getFixture()));
}

} // namespace
