//===- SimulatorTest.cpp - The simulator catches planted faults -----------===//

#include "Support/Target.h"
#include "ccv/Engine/Errors.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <gmock/gmock.h>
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
    getSimulator()->order = sim::Order::Forward;
  }

  std::string run(const std::string &body, unsigned blocks = 1,
                  unsigned threads = 1) {
    std::string ptx = R"(
      .version 7.8
      .target sm_90
      .address_size 64
      .visible .entry test(.param .u64 words) {
        .reg .b32 %r<4>; .reg .b32 %id; .reg .b64 %base; .reg .b64 %own;
        ld.param.b64 %base, [words];
        mad.lo.s32 %id, %ctaid.x, )" +
                      std::to_string(threads) + R"(, %tid.x;
        mad.wide.u32 %own, %id, 4, %base;
      )" + body + "}";
    std::fill_n(getWords(), numWords, 0);

    cuda::Module module = nullptr;
    const cuda::Driver &driver = cuda::getDriver();
    Status status = [&] {
      CCV_TRY(driver.cuModuleLoadDataEx(&module, ptx.c_str(), 0, {}, {}));
      cuda::Function kernel = nullptr;
      CCV_TRY(driver.cuModuleGetFunction(&kernel, module, "test"));
      void *words = getWords();
      void *parameter = static_cast<void *>(&words);
      CCV_TRY(driver.cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0,
                                    nullptr, &parameter, nullptr));
      return driver.cuCtxSynchronize();
    }();
    getSimulator()->fault.clear();
    if (module)
      EXPECT_FALSE(driver.cuModuleUnload(module).failed());
    return status.getMessage();
  }

  uint32_t *getWords() { return reinterpret_cast<uint32_t *>(memory.get()); }

  static constexpr int numWords = 128;
  std::shared_ptr<char> memory =
      Target::get("CUDAForward").allocate(sizeof(uint32_t) * numWords, true);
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
  const cuda::Driver &driver = cuda::getDriver();
  DeviceMemory extra;
  DeviceGraph graph;
  for (const std::function<Status()> &call :
       {std::function([&] { return driver.cuCtxSynchronize(); }),
        std::function([&] { return driver.cuMemAlloc(&extra.handle, 4); })})
    EXPECT_THAT(getDevice().capture(call, graph).getMessage(),
                HasSubstr("CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"));
}

} // namespace
