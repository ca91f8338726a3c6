//===- GradientTest.cpp - The gradient op ---------------------------------===//
//
// CCV_RANDOM_SEED picks other cases, and CCV_RANDOM_KERNELS more of them.
//
//===----------------------------------------------------------------------===//

#include "Compare.h"
#include "Support/RandomCase.h"
#include "ccv/Contract/GradientScratch.h"
#include "ccv/Kernel/CPU/Target.h"
#include "llvm/ADT/StringExtras.h"
#include <cmath>
#include <gmock/gmock.h>
#include <numeric>
#include <set>

using namespace ccv;
using namespace ccv::test;

/// Returns the bits of all gradients, once they match the reference.
static std::vector<uint32_t> runForBits(Target &target,
                                        const FixtureCase &fixture,
                                        const Placement &placement = {}) {
  HostCall call = cantFail(HostCall::create(fixture));
  EXPECT_TRUE(succeeds(target.run(call, placement)));
  EXPECT_TRUE(succeeds(compareOutputs(fixture, call)));
  std::vector<uint32_t> bits;
  for (auto [gradient, of] : gradients)
    if (isOutput(gradient) && call.arrays[gradient])
      llvm::append_range(bits, getBits(call[gradient]));
  return bits;
}

namespace {

class Gradient : public EveryTarget {
protected:
  void check(const Problem &problem, unsigned which = allGradients,
             Placement placement = {}) {
    for (bool guardInFront : {false, true}) {
      placement.guardInFront = guardInFront;
      EXPECT_TRUE(
          target.check(getBackward(problem.getFixture(), which), placement))
          << getName(problem.type) << " K=" << problem.taps
          << " d=" << problem.dilation << " C=" << problem.channels
          << " gradients " << which;
    }
  }
};

TEST_P(Gradient, EveryChannelCountAroundAVector) {
  for (ElementType type : floatTypes)
    for (int64_t channels : {1, 7, 16, 17, 33, 129})
      check({type, 4, 1, 0, channels});
  check({ElementType::BF16, 4, 1, 0, 4131, {1, 0, 9}});
}

/// The reference adds only the terms that exist, and the others would be NaN.
TEST_P(Gradient, AnInfiniteWeightReachesOnlyWhatItsTapTouches) {
  // All that goes into the samples' gradients, and then no `output_grad`.
  for (unsigned which : {0b100111, 0b100110})
    for (auto [taps, dilation] : {std::pair{3, 2}, {17, 1}}) {
      Problem problem{ElementType::F32, taps, dilation, 0, 17};
      problem.silu = false;
      FixtureCase fixture = getBackward(problem.getFixture(), which);
      // Channel c has it at tap c mod K.
      fixture.tensors[Operand::Weight]->data = [taps = taps](int64_t index) {
        return index % taps == index / taps % taps ? INFINITY : 0.5;
      };
      EXPECT_TRUE(target.check(fixture)) << "K=" << taps << ", " << which;
    }
}

/// A tile has about 160 positions.
TEST_P(Gradient, EveryLengthAroundATile) {
  Problem problem{ElementType::F32, 4, 1, 0, 17};
  problem.lengths.resize(40);
  std::iota(problem.lengths.begin(), problem.lengths.end(), 0);
  problem.lengths.insert(problem.lengths.end(), {159, 160, 161, 1025});
  check(problem);
  for (int64_t length = 236; length < 244; ++length) {
    problem.lengths = {length / 2, length - (length / 2)};
    check(problem);
  }
  problem.lengths.assign(500, 0);
  check(problem);
}

TEST_P(Gradient, KernelSizesAndDilations) {
  for (auto [taps, dilation] :
       {std::pair{1, 7}, {3, 2}, {2, 150}, {16, 1}, {17, 2}})
    check({floatTypes[taps % 3],
           taps,
           dilation,
           0,
           17,
           {5, 0, 1, 300, 31, 1500}});
}

TEST_P(Gradient, LongFilters) {
  check({ElementType::BF16, 31, 1, 0, 35, {0, 29, 100}});
  check({ElementType::F16, 128, 1, 0, 17, {130, 5}});
}

TEST_P(Gradient, AtTheLimits) {
  EXPECT_TRUE(target.check(getBackward(
      Problem{ElementType::BF16, 1024, 1, 0, 2, {3}}.getFixture())));
  EXPECT_TRUE(target.check(getBackward(
      Problem{ElementType::F16, 2, 65536, 0, 2, {0, 2}}.getFixture())));
}

TEST_P(Gradient, OffsetsPast32Bits) {
  constexpr int64_t far = int64_t{1} << 31;
  Placement placement;
  for (Operand operand :
       {Operand::Input, Operand::OutputGrad, Operand::InputGrad})
    placement.strides[operand] = {far + 1, 1};
  for (Operand operand : {Operand::InitialState, Operand::FinalStateGrad,
                          Operand::InitialStateGrad})
    placement.strides[operand] = {far, 3, 1};
  check({ElementType::BF16, 4, 1, 0, 17, {1, 0, 12}}, allGradients, placement);
}

TEST_P(Gradient, PaddingAddsNothingEvenIfItHoldsNaN) {
  for (int64_t taps : {4, 17}) {
    Problem problem{ElementType::BF16,       taps, 1, 0, 20,
                    {3, 9, 0, 200, 1, 40, 0}};
    FixtureCase fixture =
        withPadding(getBackward(problem.getFixture(), withoutStates),
                    {1, 0, 1, 1, 0, 0, 1});
    for (Operand operand : {Operand::Input, Operand::OutputGrad})
      fixture.tensors[operand]->data = [](int64_t index) {
        int64_t row = index / 20;
        return row < 3 || (row >= 12 && row < 212) ? NAN
                                                   : getNoise(1, 1)(index);
      };
    EXPECT_TRUE(target.check(fixture)) << taps;
    EXPECT_TRUE(target.check(fixture, placeAlongTime(fixture, /*gap=*/3)))
        << taps;
  }
}

/// The rows just past a sequence have no dz, so they must add no product.
TEST_P(Gradient, AnInfiniteSampleReachesOnlyItsOwnTerms) {
  Problem problem{ElementType::F32, 4, 1, 0, 8, {13, 30, 5}};
  problem.silu = false;
  FixtureCase fixture = getBackward(problem.getFixture());
  fixture.tensors[Operand::Input]->data = [](int64_t index) {
    return index / 8 == 12 ? INFINITY : 0.5;
  };
  EXPECT_TRUE(target.check(fixture));
}

TEST_P(Gradient, TheSlopeOfSiLUOverItsRange) {
  FixtureCase forward =
      Problem{ElementType::F32, 1, 1, 0, 17, {300}, /*bias=*/false}
          .getFixture();
  forward.tensors[Operand::Weight]->data = getCycle({1});
  forward.tensors[Operand::Input]->data = [](int64_t index) {
    double size = index % 10 == 0 ? std::pow(10, index % 39)
                                  : static_cast<double>(index) / 40;
    return index % 3 == 0 ? -size : size;
  };
  EXPECT_TRUE(target.check(getBackward(forward, /*which=*/5)));
}

/// A GPU runs such calls, and must stay inside their buffers.
TEST_P(Gradient, RefusesWildOffsets) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    FixtureCase fixture = getBackward(
        Problem{ElementType::F32, 4, 1, 0, 8, std::vector<int64_t>(200, 2)}
            .getFixture());
    fixture.tensors[Operand::Offsets]->data = [&](int64_t index) -> double {
      return index % 200 == 0
                 ? 2.0 * index
                 : getNoise(seed, seed % 2 ? 800 : INT32_MAX)(index);
    };
    HostCall call = cantFail(HostCall::create(fixture));
    EXPECT_THAT(toString(target.run(call)), testing::StartsWith("R2: "));
  }
}

TEST_P(Gradient, RefusesTooLittleScratch) {
  HostCall call =
      cantFail(HostCall::create(getBackward(Problem().getFixture())));
  int64_t needed = call[Operand::Scratch].getNumElements();
  call.arrays[Operand::Scratch] =
      cantFail(HostArray::allocate(ElementType::F32, needed - 1));
  EXPECT_THAT(toString(target.run(call)),
              testing::StartsWith("C14: scratch: expected at least"));
  call.arrays[Operand::Scratch].reset();
  EXPECT_THAT(toString(target.run(call)), testing::StartsWith("C14: scratch"));
  EXPECT_TRUE(call[Operand::InputGrad].isPoison(0));
}

CCV_RUN_ON_EVERY_TARGET(Gradient);

using RandomGradients = testing::TestWithParam<std::string>;

/// The second run has other threads, strides, order of blocks and schedule.
TEST_P(RandomGradients, MatchTheReferenceAndThemselves) {
  std::mt19937_64 generator(readSetting("CCV_RANDOM_SEED", 1));
  bool onCUDA = GetParam() == "CUDAShuffled", isTuned = GetParam() == "Tuned";
  uint64_t kernels = readSetting("CCV_RANDOM_KERNELS", 40) /
                     (GetParam() == "Portable" ? 4 : 2);
  for (uint64_t kernel = 0; kernel < kernels && !HasFailure(); ++kernel) {
    RandomCase random = RandomCase::drawKernel(generator);
    random.kind = OpKind::Varlen;
    unsigned which = kernel % 2 == 0 ? allGradients : generator() % 64;
    if (random.hasPaddingFlags)
      which &= withoutStates;
    std::string rows = "rows = " + std::to_string(draw(generator, 1, 6));
    int64_t lanes = draw(generator, 1, 16);
    std::unique_ptr<Target> other =
        onCUDA ? createCUDATarget({"sm_90", "#ccv.cuda_gradient_schedule<"
                                            "threads = 32, registers = 255, " +
                                                rows + ", lanes = " +
                                                std::to_string(1 << lanes % 4) +
                                                ">"},
                                  sim::Order::Shuffled)
        : !isTuned
            ? createCPUTarget({Pipeline::Portable}, 1)
            : createCPUTarget(
                  {Pipeline::Tuned, "native",
                   "#ccv.cpu_gradient_schedule<" + rows +
                       ", lanes = " + std::to_string(lanes) +
                       ", channel_block = " + std::to_string(3 * lanes) +
                       ", strip_kib = " +
                       std::to_string(draw(generator, 1, 40)) + ", fma = " +
                       llvm::toStringRef(
                           cantFail(CPUTarget::get("native")).hasFMA)
                           .str() +
                       ">"},
                  1);
    for (int call = 0; call < 8 && !HasFailure(); ++call) {
      SCOPED_TRACE(testing::Message()
                   << "kernel " << kernel << ", call " << call);
      random.drawCall(generator);
      random.hasNonFinite = random.inPlace = false;
      // Some calls have several tiles.
      if (call % 4 == 0 && !random.dropsOffsets) {
        random.problem.channels =
            std::min<int64_t>(random.problem.channels, 20);
        random.problem.lengths.push_back(draw(generator, 200, 900));
      }
      FixtureCase fixture =
          random.addPaddingFlags(getBackward(random.getFixture(), which));
      Placement backwards;
      backwards.parallelFor = [](void *, CcvTask task, void *closure,
                                 int64_t count) {
        while (count > 0)
          task(closure, --count);
      };
      EXPECT_TRUE(runForBits(Target::get(GetParam()), fixture,
                             random.getPlacement(fixture)) ==
                  runForBits(*other, fixture, backwards));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomGradients,
                         testing::Values("Tuned", "Portable", "CUDAShuffled"),
                         [](const auto &info) { return info.param; });

/// Without an activation the simulator approximates nothing, so its seed has no
/// part in the bits.
TEST(GradientBits, DoNotDependOnTheOrderOfBlocks) {
  Problem problem{ElementType::F32, 4, 1, 0, 140, {700, 0, 2, 900}};
  problem.silu = false;
  FixtureCase fixture = getBackward(problem.getFixture());
  std::vector<uint32_t> expected =
      runForBits(Target::get("CUDAForward"), fixture);
  for (const char *name : {"CUDAReverse", "CUDAShuffled"})
    EXPECT_TRUE(runForBits(Target::get(name), fixture) == expected) << name;
}

TEST(GradientBits, DoNotDependOnTheGPUOrItsLayouts) {
  if (!getSimulator())
    GTEST_SKIP() << "a GPU has the multiprocessors that it has";
  // These have 16, 8 and 4 strands in a tile.
  for (int64_t length : {40, 200, 704}) {
    Problem problem{ElementType::BF16, 4, 1, 0, 24, {length, length}};
    FixtureCase flat = getBackward(problem.getFixture());
    FixtureCase stacked = getStacked(flat, 2);
    std::set<std::vector<uint32_t>> results;
    for (int multiprocessors : {1, 132}) {
      getSimulator()->multiprocessors = multiprocessors;
      std::unique_ptr<Target> target =
          createCUDATarget({"sm_90"}, sim::Order::Shuffled);
      results.insert(runForBits(*target, flat,
                                {/*inPlace=*/false, /*guardInFront=*/true}));
      for (int64_t gap : {0, 1})
        results.insert(
            runForBits(*target, stacked, placeAlongTime(stacked, gap)));
    }
    EXPECT_EQ(results.size(), 1U) << length;
  }
}

/// One order goes by bands, and the other by strips.
TEST(GradientBits, DoNotDependOnTheOrderInMemory) {
  Target &target = Target::get("Tuned");
  // The third dilation is too large for a run to have adjacent steps.
  for (auto [taps, dilation] : {std::pair{4, 1}, {4, 3}, {3, 500}, {9, 1}})
    for (ElementType type : floatTypes) {
      Problem problem{type, taps, dilation, 0, 83, {7, 0, 1, 2500, 8, 9, 240}};
      problem.silu = taps == 4;
      FixtureCase fixture = getBackward(problem.getFixture());
      Placement placement = placeAlongTime(fixture, /*gap=*/1);
      placement.guardInFront = dilation > 1;
      EXPECT_TRUE(runForBits(target, fixture) ==
                  runForBits(target, fixture, placement))
          << getName(type) << " K=" << taps << " d=" << dilation;
    }
}

/// A tap with no dz adds 0, even if its weight is infinite.
TEST(GradientBits, AreTheSameForZerosAndInfinitiesInBothOrders) {
  Problem problem{ElementType::F32, 3, 2, 0, 24, {0, 1, 3, 9}};
  problem.silu = false;
  FixtureCase fixture = getBackward(problem.getFixture(), /*which=*/0b100111);
  fixture.tensors[Operand::FinalStateGrad]->data = getCycle({-0.0});
  fixture.tensors[Operand::Weight]->data =
      getCycle({-0.0, -0.0, -0.0, -0.0, INFINITY});
  fixture.tensors[Operand::OutputGrad]->data = getCycle({1});
  Target &target = Target::get("Tuned");
  EXPECT_TRUE(
      runForBits(target, fixture) ==
      runForBits(target, fixture,
                 placeAlongTime(fixture, /*gap=*/1, Operand::InputGrad)));
}

/// With no activation, a GPU's steps have the arithmetic of a CPU's strips.
TEST(GradientBits, OfLongFiltersAreThoseOfOneStepAtATime) {
  if (!cantFail(CPUTarget::get("native")).hasFMA)
    GTEST_SKIP() << "a GPU fuses its multiply-adds";
  for (auto [taps, dilation] : {std::pair{17, 1}, {31, 2}}) {
    Problem problem{ElementType::F32, taps, dilation, 0, 17, {40, 0, 3, 1700}};
    problem.silu = false;
    FixtureCase fixture = getBackward(problem.getFixture());
    EXPECT_TRUE(runForBits(Target::get("Tuned"), fixture) ==
                runForBits(Target::get("CUDAForward"), fixture))
        << "K=" << taps;
  }
}

TEST(GradientScratch, StrandsCoverTheTokensAndFitIt) {
  for (int64_t taps : {1, 4, 16})
    for (int64_t tokens = 0; tokens <= INT32_MAX;
         tokens += 1 + (tokens / 400)) {
      auto [perTile, length, numTiles] = planStrands(tokens, taps);
      ASSERT_GE(perTile * length * numTiles, tokens);
      ASSERT_LE(numTiles * (taps + 1), ccvCountScratch(tokens, 1, 1, taps));
    }
}

TEST(GradientScratch, TheHeaderAndTheKernelsAgree) {
  for (int64_t taps : {1, 4, 16, 17, 1024})
    for (int64_t tokens = 0; tokens < 200'000; tokens += 1 + (tokens / 400))
      ASSERT_EQ(ccvCountScratch(tokens, 3, 5, taps),
                countScratch<int64_t>(tokens, 3, 5, taps));
}

} // namespace
