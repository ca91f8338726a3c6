//===- TunerTest.cpp - The CPU tuner --------------------------------------===//

#include "Support/Problem.h"
#include "ccv/Engine/CallCopy.h"
#include "ccv/Engine/Engine.h"
#include "ccv/Engine/Tuner/ScheduleSpace.h"
#include "ccv/Engine/Tuner/Search.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Regex.h"

#include <gmock/gmock.h>
#include <random>

using namespace ccv;
using namespace ccv::test;
using llvm::Expected;
using llvm::StringRef;
using testing::HasSubstr;

static Specialization getKernel(const Problem &problem = {}) {
  HostCall operands = cantFail(HostCall::create(problem.getFixture()));
  return Specialization::get(operands.getCall(/*inPlace=*/false));
}

static ScheduleSpace getSpace() {
  return {getKernel(), {Pipeline::Tuned, "x86-64-v3"}};
}

static std::string change(StringRef schedule, const std::string &field,
                          const std::string &value) {
  return llvm::Regex("([< ]" + field + " = )[0-9]+")
      .sub("\\g<1>" + value, schedule);
}

static Expected<std::string> compile(const std::string &schedule,
                                     unsigned maxFrameBytes = 0) {
  return ccv::compile(
      Source(getKernel()),
      {Pipeline::Tuned, "x86-64-v3", schedule, std::nullopt, maxFrameBytes});
}

namespace {

//===----------------------------------------------------------------------===//
// The space
//===----------------------------------------------------------------------===//

TEST(ScheduleSpace, StartsFromTheKernelThatAnEngineCompiles) {
  EXPECT_TRUE(cantFail(compile(getSpace().getDefault())) ==
              cantFail(compile("")));
}

TEST(ScheduleSpace, ChangesOneFieldAndNoBit) {
  std::string start = change(getSpace().getDefault(), "token_tile", "7");
  std::vector<std::string> rivals = getSpace().listRivals(start);
  EXPECT_THAT(rivals, testing::Contains(change(start, "rows", "6")));
  EXPECT_THAT(rivals, testing::Contains(change(start, "token_tile", "32")));
  EXPECT_THAT(rivals, testing::Each(HasSubstr("fma = true")));
  // A block is whole tiles.
  std::string narrow = change(start, "channel_block", "16");
  EXPECT_THAT(getSpace().listRivals(narrow),
              testing::Not(testing::Contains(change(narrow, "lanes", "32"))));
}

TEST(ScheduleSpace, IsLimitedByTheStack) {
  std::string wide = change(getSpace().getDefault(), "channel_block", "16384");
  EXPECT_TRUE(
      succeeds(compile(getSpace().getDefault(), 120 << 10).takeError()));
  EXPECT_THAT(toString(compile(wide, 120 << 10).takeError()),
              HasSubstr("bytes of stack"));
}

//===----------------------------------------------------------------------===//
// The search, on times that are made up
//===----------------------------------------------------------------------===//

class Search : public testing::Test {
protected:
  /// A schedule whose `cost` is 0 is skipped.
  Expected<Tuning> search(const std::function<double(StringRef)> &cost) {
    auto prepare = [&](const std::string &schedule) -> Expected<TimedFn> {
      if (cost(schedule) == 0)
        return TimedFn();
      return [&cost, schedule](int64_t repeats) {
        return 1e-4 * static_cast<double>(repeats) * cost(schedule);
      };
    };
    return searchSchedules(
        start, [&](StringRef best) { return space.listRivals(best); }, prepare,
        options);
  }

  double drawNoise(double most) {
    return std::uniform_real_distribution<>(1, most)(random);
  }

  ScheduleSpace space = getSpace();
  // Neither value is in the space.
  std::string start =
      change(change(getSpace().getDefault(), "rows", "5"), "token_tile", "7");
  TuningOptions options = {/*timeLimit=*/1e9};
  // NOLINTNEXTLINE(bugprone-random-generator-seed)
  std::mt19937 random{1};
};

TEST_F(Search, ReturnsToAFieldOnceALaterOneHasChanged) {
  Tuning tuning = cantFail(search([&](StringRef schedule) {
    if (!schedule.contains("token_tile = 32,"))
      return drawNoise(1.05);
    return drawNoise(1.05) * (schedule.contains(" rows = 2,") ? 0.5 : 0.8);
  }));
  EXPECT_EQ(tuning.getDefault().schedule, start);
  EXPECT_EQ(tuning.getWinner().schedule,
            change(change(start, "rows", "2"), "token_tile", "32"));
  EXPECT_NEAR(tuning.getWinner().seconds / tuning.getDefault().seconds, 0.5,
              0.03);
}

TEST_F(Search, CrownsNothingOnNoiseOrDrift) {
  for (int attempt = 0; attempt < 20; ++attempt)
    EXPECT_EQ(cantFail(search([&](StringRef) { return drawNoise(2); })).winner,
              0U);
  double speed = 1e200;
  EXPECT_EQ(cantFail(search([&](StringRef) { return speed *= 0.95; })).winner,
            0U);
}

TEST_F(Search, KeepsTheDefaultOverASlightGain) {
  Tuning tuning = cantFail(
      search([&](StringRef schedule) { return schedule == start ? 1 : 0.99; }));
  EXPECT_GT(tuning.trials.size(), 10U);
  EXPECT_EQ(tuning.winner, 0U);
}

TEST_F(Search, DropsAWinnerThatCannotWinAgain) {
  std::string lucky = change(start, "rows", "2");
  int luck = 40;
  Tuning tuning = cantFail(search([&](StringRef schedule) {
    if (schedule == lucky)
      return --luck > 0 ? 0.5 : 1;
    return schedule == start ? 1.0 : 0.0;
  }));
  EXPECT_EQ(tuning.trials.size(), 2U);
  EXPECT_EQ(tuning.winner, 0U);
}

TEST_F(Search, StopsWhenTimeIsUpOrWhenCancelled) {
  auto cost = [](StringRef) { return 1.0; };
  options.progress = [](size_t done, size_t total) {
    EXPECT_LT(done, total);
    return done < 3;
  };
  EXPECT_EQ(toString(search(cost).takeError()), "the tuning was cancelled");
  options.timeLimit = 0;
  EXPECT_EQ(cantFail(search(cost)).trials.size(), 1U);
}

//===----------------------------------------------------------------------===//
// The copies
//===----------------------------------------------------------------------===//

/// Two tokens of two channels, with the output in the input's gaps, the rows in
/// reverse, and the state in place.
class Copies : public testing::Test {
protected:
  Copies() {
    auto view = [](void *data, llvm::ArrayRef<int64_t> shape,
                   ArrayType::Extents strides) {
      return Buffer{ArrayType::get(ElementType::F32, shape), data, strides};
    };
    call.attributes.tokensPerSequence = 2;
    call.buffers[Operand::Input] = view(&rows[4], {2, 2}, {-4, 2});
    call.buffers[Operand::Output] = view(&rows[5], {2, 2}, {-4, 2});
    call.buffers[Operand::Weight] = view(taps.data(), {2, 1, 2}, {0, 0, 1});
    call.buffers[Operand::InitialState] = call.buffers[Operand::FinalState] =
        view(state.data(), {1, 2, 1}, {2, 1, 1});
  }

  static float *getData(const CallCopy &copy, Operand operand) {
    return static_cast<float *>(copy.get().buffers[operand]->data);
  }

  std::array<float, 8> rows = {3, 0, 4, 0, 1, 0, 2, 0};
  std::array<float, 2> taps = {10, 1}, state = {5, 6};
  Call call;
  Device host;
};

TEST_F(Copies, KeepStridesAndAliasesAndCanBeReset) {
  CallCopy copy = cantFail(CallCopy::create(call, host));
  float *output = getData(copy, Operand::Output);
  EXPECT_EQ(output, getData(copy, Operand::Input) + 1);
  EXPECT_EQ(getData(copy, Operand::FinalState),
            getData(copy, Operand::InitialState));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(output) % 4096,
            reinterpret_cast<uintptr_t>(&rows[5]) % 4096);

  std::unique_ptr<Engine> engine = cantFail(Engine::create({}));
  uint64_t before = hashOutputs(copy.get());
  for (int run = 0; run < 2; ++run) {
    ASSERT_TRUE(succeeds(engine->run(copy.get(), {1})));
    EXPECT_THAT((std::array{output[0], output[2], output[-4], output[-2]}),
                testing::ElementsAre(51, 62, 13, 24));
    EXPECT_NE(hashOutputs(copy.get()), before);
    cantFail(copyOperands(call, copy.get(), outputOperands, host));
    EXPECT_EQ(hashOutputs(copy.get()), before);
  }
  EXPECT_THAT(rows, testing::ElementsAre(3, 0, 4, 0, 1, 0, 2, 0));
  EXPECT_THAT(state, testing::ElementsAre(5, 6));
}

TEST_F(Copies, TellEveryBitApartButThoseOfANaNInTheOutput) {
  CallCopy copy = cantFail(CallCopy::create(call, host));
  auto hashWith = [&](Operand operand, int index, uint32_t bits) {
    cantFail(copyOperands(call, copy.get(), outputOperands, host));
    getData(copy, operand)[index] = llvm::bit_cast<float>(bits);
    return hashOutputs(copy.get());
  };
  constexpr Operand output = Operand::Output;
  EXPECT_NE(hashWith(output, -2, 0), hashWith(output, -2, 0x80000000));
  EXPECT_NE(hashWith(output, 2, 0x7f800000), hashWith(output, 2, 0x7f800001));
  EXPECT_EQ(hashWith(output, 2, 0x7fc00000), hashWith(output, 2, 0xff800001));
  EXPECT_NE(hashWith(Operand::FinalState, 1, 0x7fc00000),
            hashWith(Operand::FinalState, 1, 0x7fc00001));
}

//===----------------------------------------------------------------------===//
// The whole
//===----------------------------------------------------------------------===//

TEST(Tuner, RefusesAScheduleThatChangesAResult) {
  Problem problem;
  problem.lengths = {5000};
  HostCall operands = cantFail(HostCall::create(problem.getFixture()));
  std::unique_ptr<Engine> engine = cantFail(Engine::create({}));

  // From the first challenger on, an item is left out.
  bool isBroken = false;
  auto runItems = [](void *isBroken, CcvTask task, void *closure,
                     int64_t count) {
    for (int64_t item = *static_cast<bool *>(isBroken); item < count; ++item)
      task(closure, item);
  };
  int numReports = 0;
  auto progress = [&](size_t, size_t) {
    isBroken = ++numReports > 1;
    return true;
  };
  Call call = operands.getCall(/*inPlace=*/false);
  Device host({1, runItems, &isBroken});
  EXPECT_THAT(
      toString(
          engine->tune(call, host, {/*timeLimit=*/1e9, progress}).takeError()),
      HasSubstr("> changes a result"));
  EXPECT_THAT(cantFail(engine->print(Specialization::get(call), Stage::CCV)),
              testing::Not(HasSubstr("cpu_schedule")));
}

} // namespace
