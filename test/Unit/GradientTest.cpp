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

using namespace ccv;
using namespace ccv::test;

/// Each optional operand, and what it is the gradient of.
static constexpr std::pair<Operand, Operand> gradients[] = {
    {Operand::OutputGrad, Operand::Output},
    {Operand::FinalStateGrad, Operand::FinalState},
    {Operand::InputGrad, Operand::Input},
    {Operand::WeightGrad, Operand::Weight},
    {Operand::BiasGrad, Operand::Bias},
    {Operand::InitialStateGrad, Operand::InitialState}};
static constexpr unsigned allGradients = 63;

/// Returns the backward call, with the gradients that have a bit in `which`.
static FixtureCase getBackward(const FixtureCase &forward,
                               unsigned which = allGradients) {
  FixtureCase fixture = forward;
  fixture.kind = OpKind::Grad;
  fixture.attributes.captureCapacity = 0;
  for (Operand operand : allOperands)
    if (!takes(OpKind::Grad, operand))
      fixture.tensors[operand].reset();

  const FixtureTensor &weight = *forward.tensors[Operand::Weight];
  int64_t tokens = forward.tensors[Operand::Input]->shape[0];
  for (auto [index, pair] : llvm::enumerate(gradients)) {
    if (!(which & (1U << index)))
      continue;
    auto [gradient, of] = pair;
    FixtureTensor tensor =
        of == Operand::Bias
            ? FixtureTensor{weight.elementType, {weight.shape[0]}}
            : *forward.tensors[of];
    tensor.data = isOutput(gradient) ? nullptr : getNoise(10 + index, 1);
    // The errors of a sum over the tokens add up at random.
    tensor.tolerance = getOutputTolerance(tensor.elementType);
    if (getInfo(gradient).elements == Elements::Coefficients)
      tensor.tolerance.absolute *= std::sqrt(tokens + 1);
    fixture.tensors[gradient] = tensor;
  }
  return fixture;
}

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

/// Returns the placement in which each channel's tokens are adjacent, with a
/// gap that leaves the channels unaligned.
static Placement placeAlongTime(const FixtureCase &fixture,
                                llvm::ArrayRef<Operand> operands) {
  Placement placement;
  for (Operand operand : operands)
    placement.strides[operand] = {1, fixture.tensors[operand]->shape[0] + 1};
  return placement;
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
  uint64_t kernels = readSetting("CCV_RANDOM_KERNELS", 40) / (isTuned ? 2 : 4);
  for (uint64_t kernel = 0; kernel < kernels && !HasFailure(); ++kernel) {
    RandomCase random = RandomCase::drawKernel(generator);
    random.kind = OpKind::Varlen;
    unsigned which = kernel % 2 == 0 ? allGradients : generator() % 64;
    std::string rows = "rows = " + std::to_string(draw(generator, 1, 6));
    int64_t lanes = draw(generator, 1, 16);
    std::unique_ptr<Target> other =
        onCUDA ? createCUDATarget({"sm_90", "#ccv.cuda_gradient_schedule<"
                                            "threads = 32, registers = 255, " +
                                                rows + ">"},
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
      FixtureCase fixture = getBackward(random.getFixture(), which);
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

/// One order goes by bands, and the other by strips.
TEST(GradientBits, DoNotDependOnTheOrderInMemory) {
  Target &target = Target::get("Tuned");
  // The third dilation is too large for a run to have adjacent steps.
  for (auto [taps, dilation] : {std::pair{4, 1}, {4, 3}, {3, 500}, {9, 1}})
    for (ElementType type : floatTypes) {
      Problem problem{type, taps, dilation, 0, 83, {7, 0, 1, 2500, 8, 9, 240}};
      problem.silu = taps == 4;
      FixtureCase fixture = getBackward(problem.getFixture());
      Placement placement = placeAlongTime(
          fixture, {Operand::Input, Operand::OutputGrad, Operand::InputGrad});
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
      runForBits(target, fixture, placeAlongTime(fixture, Operand::InputGrad)));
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

TEST(GradientScratch, TheHeaderAndTheKernelsAgree) {
  for (int64_t taps : {1, 4, 16, 17, 1024})
    for (int64_t tokens = 0; tokens < 200'000; tokens += 1 + (tokens / 400))
      ASSERT_EQ(ccvCountScratch(tokens, 3, 5, taps),
                countScratch<int64_t>(tokens, 3, 5, taps));
}

} // namespace
