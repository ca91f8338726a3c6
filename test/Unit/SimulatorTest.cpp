//===- SimulatorTest.cpp - The simulator catches planted faults -----------===//

#include "Support/Target.h"
#include "ccv/Support/Errors.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <gmock/gmock.h>
#include <list>
#include <set>

using namespace ccv;
using namespace ccv::test;
using testing::HasSubstr;

namespace {

/// Runs a few lines of PTX, with %base at 128 zeroed words, %id the thread's
/// number in the grid, and %own the address of its word.
class Simulator : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_TRUE(getSimulator());
    *getSimulator() = {};
  }
  void TearDown() override { *getSimulator() = {}; }

  Status load(const std::string &body) {
    std::string ptx = header + R"(
      .address_size 64
      .visible .entry test(.param .u64 words) {
        .reg .b32 %r<4>; .reg .b32 %id; .reg .b64 %base; .reg .b64 %own;
        .reg .pred %p;
        ld.param.b64 %base, [words];
        mad.lo.s32 %id, %ctaid.x, %ntid.x, %tid.x;
        mad.wide.u32 %own, %id, 4, %base;
      )" + body + "}";
    std::fill_n(getWords(), numWords, 0);
    cuda::Module &module = modules.emplace_back().handle;
    CCV_TRY(driver.cuModuleLoadDataEx(&module, ptx.c_str(), 0, {}, {}));
    return driver.cuModuleGetFunction(&kernel, module, "test");
  }

  Status launch(cuda::Stream stream, unsigned blocks = 1,
                unsigned threads = 1) {
    void *words = getWords();
    void *parameter = static_cast<void *>(&words);
    return driver.cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream,
                                 &parameter, nullptr);
  }

  /// Returns the message of the first failure in `steps` or in their work.
  std::string finish(llvm::function_ref<Status()> steps) {
    Status status = steps();
    Status waited = driver.cuCtxSynchronize();
    getSimulator()->fault.clear();
    return (status.failed() ? status : waited).getMessage();
  }

  std::string run(const std::string &body, unsigned blocks = 1,
                  unsigned threads = 1) {
    return finish([&] {
      CCV_TRY(load(body));
      return launch(nullptr, blocks, threads);
    });
  }

  cuda::Stream createStream(bool isBlocking) {
    cuda::Stream &stream = streams.emplace_back().handle;
    EXPECT_FALSE(driver.cuStreamCreate(&stream, isBlocking ? 0 : 1).failed());
    return stream;
  }

  uint32_t *getWords() { return reinterpret_cast<uint32_t *>(memory.get()); }

  static constexpr int numWords = 128;
  std::shared_ptr<char> memory =
      Target::get("CUDAForward").allocate(sizeof(uint32_t) * numWords, true);
  const cuda::Driver &driver = cuda::getDriver();
  std::string header = ".version 7.8 .target sm_90";
  std::list<Owned<cuda::Module, &cuda::Driver::cuModuleUnload>> modules;
  std::list<Owned<cuda::Stream, &cuda::Driver::cuStreamDestroy>> streams;
  cuda::Function kernel = nullptr;
};

TEST_F(Simulator, RefusesAnUnknownInstruction) {
  EXPECT_EQ(run("add.rn.f32 %r0, %id, %id;"), "");
  for (const char *unknown :
       {"add.rz.f32 %r0, %id, %id;", "bar.sync 0;", "mov.b32 %r0, %laneid;",
        "mov.b32 %r0, %r1, %r2;"})
    EXPECT_THAT(run(unknown), HasSubstr("CUDA_ERROR_INVALID_PTX")) << unknown;
}

TEST_F(Simulator, CatchesAMisalignedAccess) {
  EXPECT_EQ(run("ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%base+16];"), "");
  for (const char *access :
       {"ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%base+8];",
        "st.global.b32 [%base+2], %id;"})
    EXPECT_THAT(run(access), HasSubstr("CUDA_ERROR_MISALIGNED_ADDRESS"));
}

TEST_F(Simulator, CatchesAnAccessOutOfBounds) {
  EXPECT_EQ(run("st.global.b32 [%own], %id;", 2, 64), "");
  for (const char *access :
       {"st.global.b32 [%own+4], %id;", "ld.global.b16 %r0, [%own+-2];"})
    EXPECT_THAT(run(access, 2, 64), HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS"));
}

TEST_F(Simulator, CatchesAnAccessBeforeTheWaitForTheKernelAhead) {
  auto runEarly = [&](const std::string &body) {
    return finish([&] {
      CCV_TRY(load("st.global.b32 [%base], %id;"));
      cuda::Function writer = kernel;
      CCV_TRY(load(body));
      cuda::Function reader = std::exchange(kernel, writer);
      CCV_TRY(launch(nullptr));
      void *words = getWords();
      void *parameter = static_cast<void *>(&words);
      cuda::LaunchAttribute early{
          cuda::LaunchOption::ProgrammaticStreamSerialization, {1}};
      cuda::LaunchConfig config{{1, 1, 1}, {1, 1, 1}, 0, nullptr, &early, 1};
      return driver.cuLaunchKernelEx(&config, reader, &parameter, nullptr);
    });
  };
  for (const char *safe :
       {"griddepcontrol.wait; ld.global.b32 %r0, [%base];",
        "ld.global.b32 %r0, [%base+4];", "prefetch.global.L2 [%base];"})
    EXPECT_EQ(runEarly(safe), "") << safe;
  for (const char *early : {"ld.global.b32 %r0, [%base]; griddepcontrol.wait;",
                            "st.global.b32 [%base], %id;"})
    EXPECT_THAT(runEarly(early), HasSubstr("CUDA_ERROR_LAUNCH_FAILED"))
        << early;
}

TEST_F(Simulator, AShuffleNeedsTheWholeWarp) {
  std::string swap =
      "shfl.sync.bfly.b32 %r0, %id, 4, 31, -1; st.global.b32 [%own], %r0;";
  EXPECT_EQ(run(swap, 1, 32), "");
  EXPECT_EQ(getWords()[9], 13U);
  EXPECT_NE(run("setp.eq.b32 %p, %id, 3; @%p ret; " + swap, 1, 32), "");
}

/// Each thread takes a ticket, with a race that nothing orders.
TEST_F(Simulator, OrdersExposeARace) {
  auto getTickets = [&](sim::Order order) {
    getSimulator()->order = order;
    EXPECT_EQ(run(R"(ld.global.b32 %r0, [%base+508]; st.global.b32 [%own], %r0;
                     add.s32 %r0, %r0, 1; st.global.b32 [%base+508], %r0;)",
                  3, 40),
              "");
    return std::vector(getWords(), getWords() + 120);
  };
  std::vector<uint32_t> forward = getTickets(sim::Order::Forward);
  EXPECT_TRUE(llvm::equal(forward, llvm::seq(120U)));
  std::vector<uint32_t> reverse = getTickets(sim::Order::Reverse);
  EXPECT_TRUE(llvm::equal(llvm::reverse(reverse), forward));
  EXPECT_THAT(getTickets(sim::Order::Shuffled),
              testing::AllOf(testing::UnorderedElementsAreArray(forward),
                             testing::Ne(forward), testing::Ne(reverse)));
}

TEST_F(Simulator, ApproximationsErrWithinTheirBounds) {
  auto getResults = [&](const std::string &instruction) {
    std::set<uint32_t> results;
    for (uint64_t seed = 0; seed < 50; ++seed) {
      getSimulator()->seed = seed;
      EXPECT_EQ(run(instruction + "; st.global.b32 [%own], %r0;", 1, 2), "");
      EXPECT_EQ(getWords()[0], getWords()[1]);
      results.insert(getWords()[0]);
    }
    return results;
  };
  constexpr uint32_t two = 0x40000000;
  constexpr uint32_t one = 0x3f800000;
  EXPECT_EQ(getResults("ex2.approx.ftz.f32 %r0, 0f3F800000"),
            (std::set{two - 2, two - 1, two, two + 1, two + 2}));
  EXPECT_EQ(getResults("ex2.approx.ftz.f32 %r0, 0f00000000"), std::set{one});
  EXPECT_EQ(getResults("rcp.approx.ftz.f32 %r0, 0f3F800000"),
            (std::set{one - 1, one, one + 1}));
  EXPECT_EQ(getResults("rcp.approx.ftz.f32 %r0, 0f40400000"),
            (std::set<uint32_t>{0x3eaaaaaa, 0x3eaaaaab}));
}

TEST_F(Simulator, CountsTheSectorsOfEachWarp) {
  auto countSectors = [&](const char *body, unsigned threads) {
    EXPECT_EQ(run(body, 1, threads), "");
    return getSimulator()->statistics.sectors;
  };
  EXPECT_EQ(countSectors("ld.global.b32 %r0, [%own];", 32), 4);
  EXPECT_EQ(countSectors("ld.global.b32 %r0, [%own+4];", 32), 5);
  EXPECT_EQ(countSectors("ld.global.b32 %r0, [%base];", 64), 2);
  EXPECT_EQ(countSectors("mad.wide.u32 %own, %id, 16, %base;"
                         "ld.global.b32 %r0, [%own];",
                         32),
            16);
  EXPECT_EQ(getSimulator()->statistics.workingBlocks, 0);
}

TEST_F(Simulator, RefusesToWaitOrAllocateDuringCapture) {
  Owned<cuda::Pointer, &cuda::Driver::cuMemFree> extra;
  DeviceGraph graph;
  for (const std::function<Status()> &call :
       {std::function([&] { return driver.cuCtxSynchronize(); }),
        std::function([&] { return driver.cuMemAlloc(&extra.handle, 4); })})
    EXPECT_THAT(getDevice().capture(call, graph).getMessage(),
                HasSubstr("CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"));
}

TEST_F(Simulator, RefusesTheNullStreamDuringCapture) {
  ASSERT_EQ(run(""), "");
  auto capture = [&](cuda::Stream stream) {
    DeviceGraph graph;
    return getDevice()
        .capture([&] { return launch(stream); }, graph)
        .getMessage();
  };
  EXPECT_EQ(capture(getDevice().getStream()), "");
  EXPECT_THAT(capture(nullptr), HasSubstr("STREAM_CAPTURE_IMPLICIT"));
}

TEST_F(Simulator, CatchesAMissingWaitBetweenStreams) {
  const char *increment = R"(ld.global.b32 %r0, [%own]; add.s32 %r0, %r0, 1;
                             st.global.b32 [%own], %r0;)";
  auto runOnBoth = [&](const char *body, cuda::Stream first,
                       cuda::Stream second, bool waits = false) {
    return finish([&] {
      Owned<cuda::Event, &cuda::Driver::cuEventDestroy> event;
      CCV_TRY(load(body));
      CCV_TRY(driver.cuEventCreate(&event.handle, 0));
      CCV_TRY(launch(first));
      CCV_TRY(driver.cuEventRecord(event.handle, first));
      if (waits)
        CCV_TRY(driver.cuStreamWaitEvent(second, event.handle, 0));
      return launch(second);
    });
  };
  cuda::Stream side = createStream(/*isBlocking=*/false);
  cuda::Stream blocking = createStream(/*isBlocking=*/true);
  EXPECT_EQ(runOnBoth(increment, blocking, side, /*waits=*/true), "");
  EXPECT_EQ(getWords()[0], 2U);
  EXPECT_EQ(runOnBoth(increment, blocking, nullptr), "");
  EXPECT_EQ(runOnBoth(increment, nullptr, blocking), "");
  EXPECT_EQ(runOnBoth("ld.global.b32 %r0, [%own];", blocking, side), "");
  EXPECT_THAT(runOnBoth(increment, blocking, side), HasSubstr("LAUNCH_FAILED"));
  EXPECT_THAT(runOnBoth(increment, side, nullptr), HasSubstr("LAUNCH_FAILED"));
}

TEST_F(Simulator, CatchesAHostThatWaitsForTheWrongStream) {
  cuda::Stream side = createStream(/*isBlocking=*/false);
  auto readAfter = [&](cuda::Stream awaited) {
    return finish([&] {
      uint32_t word = 0;
      CCV_TRY(load("st.global.b32 [%own], 7;"));
      CCV_TRY(launch(side));
      CCV_TRY(driver.cuStreamSynchronize(awaited));
      EXPECT_EQ(getWords()[0], awaited == side ? 7U : 0U);
      return driver.cuMemcpyDtoH(
          &word, reinterpret_cast<cuda::Pointer>(getWords()), sizeof(word));
    });
  };
  EXPECT_EQ(readAfter(side), "");
  EXPECT_THAT(readAfter(getDevice().getStream()), HasSubstr("LAUNCH_FAILED"));
}

TEST_F(Simulator, CatchesALaunchOnTheWrongDevice) {
  const char *store = "st.global.b32 [%own], 7;";
  ASSERT_EQ(run(store), "");
  cuda::PrimaryContext second;
  ASSERT_FALSE(second.retain(1).failed());
  Status status = cuda::inContext(second.get(), [&] {
    // The kernel, the stream and the memory of the first device, in turn.
    EXPECT_THAT(launch(nullptr).getMessage(), HasSubstr("INVALID_HANDLE"));
    EXPECT_EQ(run(""), "");
    EXPECT_THAT(launch(getDevice().getStream()).getMessage(),
                HasSubstr("INVALID_HANDLE"));
    EXPECT_THAT(run(store), HasSubstr("ILLEGAL_ADDRESS"));
    modules.clear();
    return Status::success();
  });
  EXPECT_FALSE(status.failed());
}

TEST_F(Simulator, HoldsThePTXVersionBetweenItsBounds) {
  auto runAs = [&](const char *versionAndTarget, const char *body) {
    header = versionAndTarget;
    return run(body);
  };
  const char *widen = "cvt.f32.bf16 %r0, %id;";
  const char *pair = "add.rn.f32x2 %own, %own, %own;";
  EXPECT_EQ(runAs(".version 7.1 .target sm_80", widen), "");
  EXPECT_EQ(runAs(".version 8.6 .target sm_100", pair), "");
  for (const std::string &message : {runAs(".version 7.0 .target sm_80", widen),
                                     runAs(".version 8.6 .target sm_90", pair),
                                     runAs(".version 7.7 .target sm_90", "")})
    EXPECT_THAT(message, HasSubstr("CUDA_ERROR_INVALID_PTX"));
  getSimulator()->ptxVersion = 85;
  EXPECT_THAT(runAs(".version 8.6 .target sm_100", pair),
              HasSubstr("CUDA_ERROR_UNSUPPORTED_PTX_VERSION"));
}

TEST_F(Simulator, VotesOnlyWithAWholeWarp) {
  std::string vote =
      "vote.sync.ballot.b32 %r0, %p, -1; st.global.b32 [%own], %r0;";
  getSimulator()->order = sim::Order::Shuffled;
  EXPECT_EQ(run("setp.lt.u32 %p, %id, 35;" + vote, 1, 64), "");
  EXPECT_EQ(getWords()[0], ~0U);
  EXPECT_EQ(getWords()[63], 7U);
  EXPECT_NE(run("setp.eq.u32 %p, %id, 3; @%p ret;" + vote, 1, 32), "");
}

TEST_F(Simulator, FindsTheLongestChainOfLoads) {
  getSimulator()->tracesLoads = true;
  auto measure = [&](const std::string &between) {
    EXPECT_EQ(run("ld.global.b32 %r0, [%own];" + between +
                  "ld.global.b32 %r1, [%own+4];"),
              "");
    return getSimulator()->statistics.longestLoadChain;
  };
  std::string follow = "mad.wide.u32 %own, %r0, 4, %base;";
  EXPECT_EQ(measure(""), 1);
  EXPECT_EQ(measure(follow), 2);
  EXPECT_EQ(measure("setp.ne.u32 %p, %r0, 0; @%p ret;"), 2);
  EXPECT_EQ(measure(follow + "ld.global.b32 %r0, [%own];" + follow), 3);
}

} // namespace
