//===- CAPITest.cpp - The C interface -------------------------------------===//

#include "Support/Target.h"
#include "ccv-c/Engine.h"

#include <gmock/gmock.h>
#include <numeric>
#include <thread>

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

namespace {

/// One channel of a ramp, through the taps 10 and 1.
struct Ramp {
  explicit Ramp(int32_t tokens = 3)
      : input(tokens), output(tokens, -1), offsets{0, tokens} {
    std::iota(input.begin(), input.end(), 1.0F);
    call.input = ccvContiguous(input.data(), CcvF32, 2, tokens, 1, 0);
    call.output = ccvContiguous(output.data(), CcvF32, 2, tokens, 1, 0);
    call.weight = ccvContiguous(weight.data(), CcvF32, 3, 1, 1, 2);
    call.offsets = ccvContiguous(offsets.data(), CcvI32, 1, 2, 0, 0);
    call.initialState = call.finalState =
        ccvContiguous(&state, CcvF32, 3, 1, 1, 1);
  }

  std::vector<float> input, output, weight = {10, 1};
  std::array<int32_t, 2> offsets;
  float state = 5;
  CcvCall call = CCV_CALL_INIT;
};

class CAPI : public testing::Test {
protected:
  CAPI() { EXPECT_EQ(ccvCreateEngine(nullptr, &engine, message), CcvSuccess); }
  ~CAPI() override { ccvDestroyEngine(engine); }

  void expectRefusal(const CcvCall *call, CcvStatus status, const char *start) {
    EXPECT_EQ(ccvLaunch(engine, call, message), status);
    EXPECT_THAT(message, StartsWith(start));
    EXPECT_THAT(ramp.output, testing::Each(-1));
    EXPECT_EQ(ramp.state, 5);
  }

  int64_t countCompiled() {
    CcvStatistics statistics = {sizeof(statistics)};
    EXPECT_EQ(ccvGetStatistics(engine, &statistics, message), CcvSuccess);
    return statistics.compiledKernels;
  }

  CcvEngine *engine = nullptr;
  CcvMessage message = "stale";
  Ramp ramp;
};

TEST_F(CAPI, CompilesAheadWithoutData) {
  CcvCall shapes = Ramp(9).call;
  for (CcvArray *array : {&shapes.input, &shapes.weight, &shapes.offsets,
                          &shapes.initialState, &shapes.output})
    array->data = nullptr;
  ASSERT_EQ(ccvCompile(engine, &shapes, message), CcvSuccess);
  EXPECT_EQ(countCompiled(), 1);
  ASSERT_EQ(ccvLaunch(engine, &ramp.call, message), CcvSuccess);
  EXPECT_STREQ(message, "");
  EXPECT_THAT(ramp.output, ElementsAre(51, 12, 23));
  EXPECT_EQ(countCompiled(), 1);
}

TEST_F(CAPI, TunesWithoutWriting) {
  EXPECT_EQ(ccvTune(engine, &ramp.call, nullptr, message), CcvInvalidValue);
  CcvTuning tuning = {sizeof(tuning), /*timeLimit=*/-1};
  EXPECT_EQ(ccvTune(engine, &ramp.call, &tuning, message), CcvInvalidValue);
  EXPECT_THAT(message, StartsWith("argument: timeLimit: "));

  tuning.timeLimit = 0;
  ASSERT_EQ(ccvTune(engine, &ramp.call, &tuning, message), CcvSuccess);
  EXPECT_THAT(tuning.schedule, StartsWith("#ccv.cpu_schedule<"));
  EXPECT_GT(tuning.seconds, 0);
  EXPECT_FALSE(tuning.isOnDisk);
  EXPECT_THAT(ramp.output, testing::Each(-1));

  // The winner is ready for the next launch.
  EXPECT_EQ(countCompiled(), 1);
  ASSERT_EQ(ccvLaunch(engine, &ramp.call, message), CcvSuccess);
  EXPECT_THAT(ramp.output, ElementsAre(51, 12, 23));
  EXPECT_EQ(countCompiled(), 1);
}

TEST_F(CAPI, TakesALengthInPlaceOfOffsets) {
  ramp.call.tokensPerSequence = 3;
  expectRefusal(&ramp.call, CcvInvalidValue, "C3: tokens_per_sequence: ");
  ramp.call.offsets = {};
  for (int64_t length : {int64_t{0}, int64_t{2}, int64_t{-3}, INT64_MIN}) {
    ramp.call.tokensPerSequence = length;
    expectRefusal(&ramp.call, CcvInvalidValue, "C3: ");
  }
  ramp.call.tokensPerSequence = 1;
  expectRefusal(&ramp.call, CcvInvalidValue, "C5: initial_state: ");

  ramp.call.tokensPerSequence = 3;
  ASSERT_EQ(ccvLaunch(engine, &ramp.call, message), CcvSuccess);
  EXPECT_THAT(ramp.output, ElementsAre(51, 12, 23));
  Ramp longer(9);
  longer.call.offsets = {};
  longer.call.tokensPerSequence = 9;
  ASSERT_EQ(ccvLaunch(engine, &longer.call, message), CcvSuccess);
  EXPECT_EQ(longer.state, 9);
  EXPECT_EQ(countCompiled(), 1);
}

TEST_F(CAPI, HoldsACallToTheOpThatItNames) {
  for (int64_t op : {int64_t{-1}, int64_t{99}, INT64_MIN}) {
    ramp.call.op = op;
    expectRefusal(&ramp.call, CcvInvalidValue, "argument: op: ");
  }
  ramp.call.op = CcvPooledCausalConv;
  expectRefusal(&ramp.call, CcvInvalidValue,
                "C5: initial_state: expected no operand in pooled_causal_conv");
  ramp.call.op = CcvCommitState;
  expectRefusal(&ramp.call, CcvInvalidValue,
                "C5: input: expected no operand in commit_state");

  ramp.call.op = CcvVarlenCausalConv;
  ASSERT_EQ(ccvLaunch(engine, &ramp.call, message), CcvSuccess);
  EXPECT_THAT(ramp.output, ElementsAre(51, 12, 23));
}

TEST_F(CAPI, RefusesBadCallsAndWritesNothing) {
  auto refuse = [&](auto change, CcvStatus status, const char *start) {
    CcvCall call = ramp.call;
    change(call);
    expectRefusal(&call, status, start);
  };
  expectRefusal(nullptr, CcvInvalidValue, "argument: call");
  refuse([](CcvCall &c) { c.size = 0; }, CcvInvalidValue, "argument: call");
  refuse([](CcvCall &c) { c.numThreads = -1; }, CcvInvalidValue, "argument");
  refuse([](CcvCall &c) { c.input.type = 9; }, CcvInvalidType, "argument");
  refuse([](CcvCall &c) { c.input.type = 0; }, CcvInvalidType, "argument");
  refuse([](CcvCall &c) { c.input.reserved = 1; }, CcvInvalidValue, "argument");
  refuse([](CcvCall &c) { c.input.type = CcvI32; }, CcvInvalidType, "C7");
  refuse([](CcvCall &c) { c.input.rank = 70; }, CcvInvalidValue, "C1");
  refuse([](CcvCall &c) { c.input.rank = -7; }, CcvInvalidValue, "C1");
  refuse([](CcvCall &c) { c.weight = {}; }, CcvInvalidValue, "C2");
  refuse([](CcvCall &c) { c.output = {}; }, CcvInvalidValue, "C11");
  refuse([](CcvCall &c) { c.output = c.input; }, CcvInvalidValue, "memory");
  refuse([](CcvCall &c) { c.input.shape[0] = INT64_MIN; }, CcvInvalidValue,
         "memory: input: expected no negative size");
  std::string longName(2000, 'x');
  refuse([&](CcvCall &c) { c.activation = longName.c_str(); }, CcvInvalidValue,
         "C8");
  ramp.offsets[1] = 4;
  expectRefusal(&ramp.call, CcvInvalidValue, "R3");
  EXPECT_EQ(ccvLaunch(nullptr, &ramp.call, nullptr), CcvInvalidValue);
}

TEST_F(CAPI, TakesALongerStructUnlessItsNewFieldsAreSet) {
  struct {
    CcvCall call;
    int64_t addedLater;
  } newer = {ramp.call, 1};
  newer.call.size = sizeof(newer);
  expectRefusal(&newer.call, CcvInvalidValue, "argument: call");
  newer.addedLater = 0;
  EXPECT_EQ(ccvLaunch(engine, &newer.call, message), CcvSuccess);
}

TEST_F(CAPI, RunsOnTheCallersPool) {
  Ramp big(100'000);
  int64_t numItems = 0;
  big.call.parallelContext = &numItems;
  big.call.parallelFor = [](void *context, CcvTask task, void *closure,
                            int64_t count) {
    *static_cast<int64_t *>(context) += count;
    std::thread([=] {
      for (int64_t item = count - 1; item >= 0; --item)
        task(closure, item);
    }).join();
  };
  ASSERT_EQ(ccvLaunch(engine, &big.call, message), CcvSuccess);
  EXPECT_GT(numItems, 1);
  for (size_t token = 1; token < big.output.size(); ++token)
    ASSERT_EQ(big.output[token], static_cast<float>((11 * token) + 1));
}

TEST_F(CAPI, PrintsAStage) {
  std::string text;
  auto sink = [](void *context, const char *part, size_t length) {
    static_cast<std::string *>(context)->append(part, length);
  };
  EXPECT_EQ(ccvPrintKernel(engine, &ramp.call, "linalg", sink, &text, message),
            CcvSuccess);
  EXPECT_THAT(text, HasSubstr("linalg.generic"));
  EXPECT_EQ(ccvPrintKernel(engine, &ramp.call, "ptx", sink, &text, message),
            CcvInvalidValue);
}

TEST_F(CAPI, RefusesBadOptions) {
  CcvEngine *other = engine;
  CcvEngineOptions options = {sizeof(options)};
  options.architecture = "abacus";
  EXPECT_EQ(ccvCreateEngine(&options, &other, message), CcvInvalidValue);
  EXPECT_EQ(other, nullptr);
#ifdef __x86_64__
  options.architecture = "neoverse-n1";
  EXPECT_EQ(ccvCreateEngine(&options, &other, message), CcvUnavailable);
#endif
  options.target = 7;
  EXPECT_EQ(ccvCreateEngine(&options, &other, message), CcvInvalidValue);
}

TEST(CUDAFromC, LaunchesAndReportsTheStatusWord) {
  ccv::test::Target &target = ccv::test::Target::get("CUDAForward");
  Ramp ramp;
  std::vector<std::shared_ptr<char>> memory;
  CcvCall &call = ramp.call;
  for (auto [array, count] : {std::pair(&call.input, 3),
                              {&call.weight, 2},
                              {&call.offsets, 2},
                              {&call.initialState, 1},
                              {&call.output, 3}}) {
    size_t bytes = count * sizeof(float);
    memory.push_back(target.allocate(bytes, /*guardInFront=*/true));
    array->data = std::memcpy(memory.back().get(), array->data, bytes);
  }
  call.finalState = call.initialState;

  CcvEngineOptions options = {sizeof(options), CcvCUDA};
  options.context = ccv::test::getDevice().getContext();
  CcvEngine *engine = nullptr;
  CcvMessage message;
  ASSERT_EQ(ccvCreateEngine(&options, &engine, message), CcvSuccess) << message;
  EXPECT_EQ(ccvLaunch(engine, &call, message), CcvSuccess);
  EXPECT_EQ(ccvCheckStatus(engine, message), CcvSuccess);
  EXPECT_EQ(static_cast<float *>(call.output.data)[2], 23);

  *static_cast<int32_t *>(call.offsets.data) = 1;
  EXPECT_EQ(ccvLaunch(engine, &call, message), CcvSuccess);
  EXPECT_EQ(ccvCheckStatus(engine, message), CcvInvalidValue);
  EXPECT_THAT(message, StartsWith("R1"));
  ccvDestroyEngine(engine);
}

} // namespace
