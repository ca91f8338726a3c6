//===- TunerTest.cpp - The CPU tuner --------------------------------------===//

#include "Support/Problem.h"
#include "ccv/Engine/CPUEngine.h"
#include "ccv/Engine/KernelModule.h"
#include "ccv/Engine/Tuner/CallCopy.h"
#include "ccv/Engine/Tuner/ScheduleSpace.h"
#include "ccv/Engine/Tuner/Search.h"
#include "llvm/ADT/STLExtras.h"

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

static std::string getStart() {
  return cantFail(getDefaultSchedule(getKernel(), "x86-64-v3"));
}

static Expected<std::string> compile(const std::string &schedule,
                                     unsigned maxFrameBytes = 0) {
  return compileForCPU(KernelModule(getKernel()),
                       {Pipeline::Tuned, "x86-64-v3", schedule, maxFrameBytes},
                       Stage::Object);
}

namespace {

//===----------------------------------------------------------------------===//
// The space
//===----------------------------------------------------------------------===//

TEST(ScheduleSpace, StartsFromTheKernelThatAnEngineCompiles) {
  EXPECT_TRUE(cantFail(compile(getStart())) == cantFail(compile("")));
}

TEST(ScheduleSpace, HasOnlyValuesThatTheAttributeTakes) {
  std::string start = getStart();
  for (ScheduleChange change : listScheduleChanges()) {
    EXPECT_NE(change.field, "fma");
    EXPECT_TRUE(applyChange(start, change))
        << change.field.str() << " = " << change.value.str();
  }
}

TEST(ScheduleSpace, ChangesOneFieldAndSkipsWhatDoesNotVerify) {
  std::string five = *applyChange(getStart(), {"rows", "5"});
  std::string seven = *applyChange(five, {"rows", "7"});
  EXPECT_THAT(seven, HasSubstr(" rows = 7"));
  EXPECT_EQ(applyChange(seven, {"rows", "5"}), five);
  EXPECT_FALSE(applyChange(five, {"rows", "0"}));
  EXPECT_FALSE(applyChange(five, {"columns", "1"}));
}

TEST(ScheduleSpace, IsLimitedByTheStack) {
  std::string wide = *applyChange(getStart(), {"channel_block", "16384"});
  EXPECT_TRUE(succeeds(compile(getStart(), 120 << 10).takeError()));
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
    return searchSchedules(start, prepare, options);
  }

  double drawNoise(double most) {
    return std::uniform_real_distribution<>(1, most)(random);
  }

  // Neither value is in the space.
  std::string start = *applyChange(*applyChange(getStart(), {"rows", "5"}),
                                   {"token_tile", "7"});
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
  EXPECT_EQ(
      tuning.getWinner().schedule,
      applyChange(*applyChange(start, {"rows", "2"}), {"token_tile", "32"}));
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
  std::string lucky = *applyChange(start, {"rows", "2"});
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
};

TEST_F(Copies, KeepStridesAndAliasesAndCanBeReset) {
  CallCopy copy = cantFail(CallCopy::create(call));
  float *output = getData(copy, Operand::Output);
  EXPECT_EQ(output, getData(copy, Operand::Input) + 1);
  EXPECT_EQ(getData(copy, Operand::FinalState),
            getData(copy, Operand::InitialState));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(output) % 4096,
            reinterpret_cast<uintptr_t>(&rows[5]) % 4096);

  std::unique_ptr<CPUEngine> engine = cantFail(CPUEngine::create({}));
  uint64_t before = copy.hashOutputs();
  for (int run = 0; run < 2; ++run) {
    ASSERT_TRUE(succeeds(engine->run(copy.get(), {1})));
    EXPECT_THAT((std::array{output[0], output[2], output[-4], output[-2]}),
                testing::ElementsAre(51, 62, 13, 24));
    EXPECT_NE(copy.hashOutputs(), before);
    copy.reset();
    EXPECT_EQ(copy.hashOutputs(), before);
  }
  EXPECT_THAT(rows, testing::ElementsAre(3, 0, 4, 0, 1, 0, 2, 0));
  EXPECT_THAT(state, testing::ElementsAre(5, 6));
}

TEST_F(Copies, TellEveryBitApartButThoseOfANaNInTheOutput) {
  CallCopy copy = cantFail(CallCopy::create(call));
  auto hashWith = [&](Operand operand, int index, uint32_t bits) {
    copy.reset();
    getData(copy, operand)[index] = llvm::bit_cast<float>(bits);
    return copy.hashOutputs();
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
  std::unique_ptr<CPUEngine> engine = cantFail(CPUEngine::create({}));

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
  EXPECT_THAT(toString(engine
                           ->tune(call, {1, runItems, &isBroken},
                                  {/*timeLimit=*/1e9, progress})
                           .takeError()),
              HasSubstr("> changes a result"));
  EXPECT_THAT(cantFail(engine->print(Specialization::get(call), Stage::CCV)),
              testing::Not(HasSubstr("cpu_schedule")));
}

} // namespace
