//===- CUDAEngineTest.cpp - Graphs, contexts and the status word ----------===//

#include "ccv/Engine/Engine.h"

#include "Compare.h"
#include "Support/Target.h"
#include "ccv/Support/Errors.h"
#include "llvm/Support/FileSystem.h"

#include <cstring>
#include <gmock/gmock.h>
#include <set>
#include <thread>

using namespace ccv;
using namespace ccv::test;
using testing::StartsWith;

/// Returns the bits of the outputs, once they have matched the reference.
static std::vector<uint32_t> runForBits(Target &target,
                                        const FixtureCase &fixture) {
  HostCall call = cantFail(HostCall::create(fixture));
  EXPECT_TRUE(succeeds(target.run(call)));
  EXPECT_TRUE(succeeds(compareOutputs(fixture, call)));
  return getBits(call[Operand::Output]);
}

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

  llvm::Error launch() { return engine->run(call, device.getExecutor()); }
  int32_t *getOffsets() {
    return static_cast<int32_t *>(call.buffers[Operand::Offsets]->data);
  }

  CUDADevice &device = getDevice();
  std::unique_ptr<Engine> engine = createCUDAEngine();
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

TEST_F(CUDALaunch, TheNextCallOnTheDeviceReportsAFault) {
  std::unique_ptr<Engine> other = createCUDAEngine();
  auto *output = static_cast<char *>(call.buffers[Operand::Output]->data);
  for (Engine *next : {engine.get(), other.get()}) {
    EXPECT_TRUE(check([&] { return launch(); }));
    getOffsets()[0] = 1;
    ASSERT_TRUE(succeeds(launch()));
    ASSERT_FALSE(cuda::getDriver().cuCtxSynchronize().failed());
    getOffsets()[0] = 0;
    std::memset(output, 0x7b, 4);
    EXPECT_THAT(toString(next->run(call, device.getExecutor())),
                testing::ContainsRegex("^R1: .* in an earlier call"));
    EXPECT_TRUE(succeeds(engine->checkStatus()));
    EXPECT_EQ(std::string(output, 4), "{{{{");
  }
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

/// A step follows another on the same pool, and then a copy to each operand.
TEST(CUDALaunchEarly, ReadsNothingThatIsStillBeingWritten) {
  Target &target = Target::get("CUDAForward");
  FixtureCase fixture = getPooled({ElementType::BF16, 4, 1, 0, 264, {1, 1, 1}},
                                  {4, 3, {2, -1, 0}});
  auto decode = [&](const char *arch, bool startsEarly) {
    std::unique_ptr<Engine> engine =
        createCUDAEngine({getSimulator() ? arch : ""});
    HostCall host = cantFail(HostCall::create(fixture));
    Call call = host.getCall(/*inPlace=*/false);
    call.attributes.enablePDL = startsEarly;
    PerOperand<std::shared_ptr<char>> memory, sources;
    for (Operand operand : call.buffers.getPresent()) {
      for (auto *copy : {&memory, &sources}) {
        (*copy)[operand] = target.allocate(host[operand].getNumBytes(), true);
        std::memcpy((*copy)[operand]->get(), host[operand].getData(),
                    host[operand].getNumBytes());
      }
      call.buffers[operand]->data = memory[operand]->get();
    }
    auto step = [&] {
      EXPECT_TRUE(succeeds(engine->run(call, getDevice().getExecutor())));
    };
    step();
    step();
    for (Operand operand : {Operand::Input, Operand::Weight, Operand::Bias,
                            Operand::Offsets, Operand::Slots}) {
      EXPECT_FALSE(
          cuda::getDriver()
              .cuMemcpyAsync(
                  reinterpret_cast<cuda::Pointer>(memory[operand]->get()),
                  reinterpret_cast<cuda::Pointer>(sources[operand]->get()),
                  host[operand].getNumBytes(), getDevice().getStream())
              .failed());
      step();
    }
    EXPECT_TRUE(succeeds(engine->checkStatus()));
    return std::string(memory[Operand::Output]->get(),
                       host[Operand::Output].getNumBytes());
  };
  std::string expected = decode("sm_90", /*startsEarly=*/false);
  for (const char *arch : {"sm_80", "sm_90", "sm_120"}) {
    EXPECT_EQ(decode(arch, /*startsEarly=*/true), expected) << arch;
    // A kernel for sm_80 cannot wait, on whatever GPU it runs.
    if (getSimulator())
      EXPECT_EQ(getSimulator()->statistics.prefetches > 0,
                arch != std::string("sm_80"));
  }
}

/// Has room for one kernel.
class CUDAUnloading : public CUDALaunch {
protected:
  CUDAUnloading() { engine = createCUDAEngine({}, "", /*maxKernels=*/1); }

  /// The same operands, for a kernel that is not that of `call`.
  Call getOther() const {
    Call other = call;
    other.attributes.activation = "none";
    return other;
  }
  llvm::Error loadOther() { return engine->prepare(getOther()).takeError(); }
};

TEST_F(CUDAUnloading, ALaunchInFlightFinishes) {
  int64_t before = getSimulator() ? getSimulator()->numModules : 0;
  for (int round = 0; round < 2; ++round)
    EXPECT_TRUE(check([&] {
      llvm::Error error = launch();
      return joinErrors(std::move(error), loadOther());
    }));
  EXPECT_EQ(engine->getCounts().compiled, 4);
  if (getSimulator())
    EXPECT_EQ(getSimulator()->numModules, before + 1);
}

TEST_F(CUDAUnloading, ABrokenRuleIsStillReportedOnce) {
  EXPECT_TRUE(check([&] { return launch(); }));
  getOffsets()[0] = 1;
  ASSERT_TRUE(succeeds(launch()));
  ASSERT_TRUE(succeeds(loadOther()));
  EXPECT_THAT(toString(engine->checkStatus()), StartsWith("R1: "));
  EXPECT_TRUE(succeeds(engine->checkStatus()));
}

TEST_F(CUDAUnloading, AGraphKeepsItsKernel) {
  ASSERT_TRUE(succeeds(engine->prepare(call).takeError()));
  DeviceGraph graph;
  ASSERT_TRUE(succeeds(
      toError(device.capture([&] { return toStatus(launch()); }, graph))));
  ASSERT_TRUE(succeeds(loadOther()));
  ASSERT_TRUE(succeeds(engine->prepare(call).takeError()));
  ASSERT_EQ(engine->getCounts().compiled, 2);
  EXPECT_TRUE(check([&] {
    return toError(
        cuda::getDriver().cuGraphLaunch(graph.handle, device.getStream()));
  }));
}

TEST_F(CUDAUnloading, NeverWaitsDuringACapture) {
  if (!getSimulator())
    GTEST_SKIP() << "only the simulator is known to refuse the load";
  ASSERT_TRUE(succeeds(loadOther()));
  DeviceGraph graph;
  EXPECT_THAT(
      device.capture([&] { return toStatus(launch()); }, graph).getMessage(),
      StartsWith("cuModuleLoadDataEx: "));
}

TEST(CUDAGrid, ContinuesAlongZ) {
  std::unique_ptr<Target> target = createCUDATarget(
      {"", "#ccv.cuda_schedule<threads = 32, "
           "rows = 1, lanes = 1, registers = 64, window = true>"},
      sim::Order::Forward);
  Problem problem{ElementType::F16, 1, 1, 0, 2, {maxGridRows, 40}};
  problem.silu = false;
  EXPECT_TRUE(target->check(problem.getFixture()));
}

TEST(CUDAGrid, CoversEveryCall) {
  DeviceGeometry geometry{128, 8, 8, 4, 4, 8};
  for (int64_t tokens : {0, 1, 4, 5, 129, 1 << 20, INT32_MAX})
    for (int64_t sequences : {0, 1, 64, 70000})
      for (int64_t channels : {1, 257, 8192, 1 << 24}) {
        auto [blocks, threads, parameters] =
            planGrid<int64_t>(geometry, 132, tokens, sequences, channels);
        int64_t checkRows =
            (blocks[1] * blocks[2]) - sequences - parameters.numTiles;
        EXPECT_GE(blocks[0] * threads * 8, channels);
        EXPECT_GE(4 + (parameters.numTiles * parameters.tileLength), tokens);
        EXPECT_GE(checkRows * blocks[0] * threads,
                  std::max<int64_t>(sequences, 1));
        EXPECT_LE(std::max(blocks[1], blocks[2]), maxGridRows);
      }
}

TEST(CUDAGrid, BitsDoNotDependOnTheTileLength) {
  if (!getSimulator())
    GTEST_SKIP() << "a GPU has the multiprocessors that it has";
  const char *schedule = "#ccv.cuda_schedule<threads = 128, rows = 8, "
                         "lanes = 8, registers = 128, window = true>";
  Problem problem{ElementType::BF16, 4, 1, 2, 264, {5, 0, 1, 150, 2, 43}};
  for (const FixtureCase &fixture :
       {problem.getFixture(),
        getPooled(problem, {7, 4, {3, 1, -1, 0, 5, 6}, {}, {}, /*tail=*/11})}) {
    std::set<std::vector<uint32_t>> results;
    std::set<int64_t> grids;
    for (int multiprocessors : {1, 8, 9, 10, 12, 14, 18, 132}) {
      getSimulator()->multiprocessors = multiprocessors;
      results.insert(runForBits(
          *createCUDATarget({"sm_90", schedule}, sim::Order::Shuffled),
          fixture));
      grids.insert(getSimulator()->statistics.sectors);
    }
    EXPECT_EQ(results.size(), 1U);
    // The traffic tells one length from another.
    EXPECT_GE(grids.size(), 7U);
  }
}

TEST(CUDAGrid, ANegativeOffsetReadsNothingBeforeTheInput) {
  for (int64_t taps : {4, 20}) {
    FixtureCase fixture =
        getPooled({ElementType::F32, taps, 1, 0, 8, {30}}, {1, taps - 1, {0}});
    fixture.tensors[Operand::Offsets]->data = getCycle({-100, 30});
    HostCall call = cantFail(HostCall::create(fixture));
    EXPECT_THAT(toString(Target::get("CUDAForward")
                             .run(call, {false, /*guardInFront=*/true})),
                StartsWith("R1: "));
  }
}

/// The simulator has no clock, so this makes up times: the more sectors a
/// launch touches, the quicker it is. That favours a schedule other than the
/// default.
class MadeUpClock : public CUDADevice {
public:
  size_t countCopies(const Call &) const override { return 2; }

  llvm::Expected<TimedFn> record(size_t, WorkFn work) override {
    if (llvm::Error error = work(1))
      return error;
    if (llvm::Error error = toError(cuda::getDriver().cuCtxSynchronize()))
      return error;
    double seconds =
        1.0 / static_cast<double>(getSimulator()->statistics.sectors);
    return [seconds](int64_t repeats) {
      return seconds * static_cast<double>(repeats);
    };
  }
};

TEST_F(CUDALaunch, ALaterEngineUsesTheWinnerOfEachPhase) {
  if (!getSimulator())
    GTEST_SKIP() << "it needs the simulator's counts";
  llvm::SmallString<128> folder;
  ASSERT_FALSE(llvm::sys::fs::createUniqueDirectory("ccv-tuned", folder));
  auto countSectors = [&](int64_t lastLength) {
    problem.lengths = {1, 1, 1, lastLength};
    for (Operand operand : {Operand::Input, Operand::Output})
      call.buffers[operand]->type.shape[0] = 3 + lastLength;
    EXPECT_TRUE(check([&] { return launch(); }));
    return getSimulator()->statistics.sectors;
  };
  int64_t decode = countSectors(20), prefill = countSectors(61);

  MadeUpClock clock;
  ASSERT_FALSE(clock.open(device.getContext()).failed());
  Tuning tuning = cantFail(createCUDAEngine({}, folder.c_str())
                               ->tune(call, clock, {/*timeLimit=*/1e9}));
  EXPECT_GT(tuning.trials.size(), 5U);
  EXPECT_NE(tuning.winner, 0U);
  EXPECT_EQ(tuning.whyNotOnDisk, "");

  engine = createCUDAEngine({}, folder.c_str());
  EXPECT_GT(countSectors(61), prefill);
  EXPECT_EQ(countSectors(20), decode);
  EXPECT_EQ(engine->getCounts().compiled, 0);
  EXPECT_FALSE(llvm::sys::fs::remove_directories(folder));
}

} // namespace
