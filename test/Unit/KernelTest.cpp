//===- KernelTest.cpp - Shapes and layouts, on every target ---------------===//

#include "Support/Target.h"

#include <gmock/gmock.h>
#include <numeric>

using namespace ccv;
using namespace ccv::test;

namespace {

class Kernel : public EveryTarget {
protected:
  /// Checks with separate and with shared states, against both guard pages.
  void check(const Problem &problem, Placement placement = {}) {
    for (bool second : {false, true}) {
      placement.inPlace = placement.guardInFront = second;
      EXPECT_TRUE(target.check(problem.getFixture(), placement))
          << getName(problem.type) << " K=" << problem.taps
          << " d=" << problem.dilation << " C=" << problem.channels
          << (second ? " in place" : "");
    }
  }
};

TEST_P(Kernel, EveryChannelCountAroundAVector) {
  for (ElementType type : floatTypes)
    for (int64_t channels : {1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64})
      check({type, 4, 1, 2, channels});
}

TEST_P(Kernel, SeveralChannelBlocks) {
  for (int64_t channels : {2048, 2049, 4131})
    check({ElementType::BF16, 4, 1, 2, channels, {1, 0, 5, 9}});
}

TEST_P(Kernel, EveryLengthAroundATile) {
  Problem problem{ElementType::F32, 4, 1, 2, 20};
  problem.lengths.resize(70);
  std::iota(problem.lengths.begin(), problem.lengths.end(), 0);
  problem.lengths.insert(problem.lengths.end(), {127, 128, 129, 1025});
  check(problem);
  problem.type = ElementType::BF16;
  problem.channels = 24;
  check(problem);
}

TEST_P(Kernel, KernelSizesAndDilations) {
  for (auto [taps, dilation] : {std::pair{1, 1},
                                {1, 7},
                                {2, 1},
                                {3, 1},
                                {3, 2},
                                {4, 3},
                                {5, 1},
                                {8, 1},
                                {9, 1},
                                {15, 2},
                                {50, 1}})
    for (int64_t channels : {35, 40})
      check({floatTypes[taps % 3], taps, dilation, 0, channels});
}

TEST_P(Kernel, HistoryLongerThanATile) {
  check({ElementType::F16, 386, 1, 0, 17, {1, 0, 384, 385, 386, 460}});
  check({ElementType::F32, 3, 100, 8, 17, {1, 99, 101, 199, 200, 201, 330}});
}

TEST_P(Kernel, AtTheLimits) {
  check({ElementType::BF16, 1024, 1, 0, 17, {1, 3}});
  check({ElementType::F16, 2, 65536, 0, 3, {0, 2}});
}

TEST_P(Kernel, NoTokens) {
  check({ElementType::F32, 4, 1, 2, 19, std::vector<int64_t>(130, 0)});
}

TEST_P(Kernel, AsManyTokensAsSequencesIsNotDecode) {
  check({ElementType::F32, 4, 1, 2, 32, {2, 0, 1}});
}

TEST_P(Kernel, ManySequencesOrChannels) {
  check({ElementType::F32, 4, 1, 2, 1, std::vector<int64_t>(70000, 1)});
  check({ElementType::F32, 4, 1, 2, 65536, {1, 4}});
}

TEST_P(Kernel, F32WeightsWithNarrowData) {
  for (ElementType type : {ElementType::F16, ElementType::BF16}) {
    Problem problem{type};
    problem.f32Weights = true;
    check(problem);
  }
}

TEST_P(Kernel, RowsCutFromAWiderArray) {
  Placement placement;
  placement.strides[Operand::Input] = {514, 1};
  placement.strides[Operand::Output] = {387, 1};
  check({ElementType::BF16, 4, 1, 2, 384, {1, 6, 2}}, placement);
  check({ElementType::BF16, 4, 1, 2, 383, {1, 6, 2}}, placement);
  // Every row is aligned, but the last vector is not whole.
  placement.strides[Operand::Input] =
      placement.strides[Operand::Output] = {512, 1};
  check({ElementType::BF16, 4, 1, 0, 383, {9}}, placement);
}

TEST_P(Kernel, WorkItemsInAnyOrder) {
  Problem problem{ElementType::F32, 4, 3};
  problem.lengths.assign(192, 1);
  for (size_t i = 0; i < problem.lengths.size(); i += 3)
    problem.lengths[i] = static_cast<int64_t>(i % 29);
  // The simulator's targets have orders of their own.
  Placement placement{/*inPlace=*/true};
  placement.parallelFor = [](void *, CcvTask task, void *closure,
                             int64_t count) {
    while (count > 0)
      task(closure, --count);
  };
  check(problem, placement);
  placement.parallelFor = [](void *, CcvTask task, void *closure,
                             int64_t count) {
    constexpr int64_t prime = 7919;
    for (int64_t item = 0; item < count; ++item)
      task(closure, item * prime % count);
  };
  check(problem, placement);
}

TEST_P(Kernel, UnitTokenStride) {
  Placement placement;
  placement.strides[Operand::Input] = {1, 85};
  placement.strides[Operand::Output] = {1, 90};
  check({ElementType::F16}, placement);
  placement.strides[Operand::Input] =
      placement.strides[Operand::Output] = {1, 2300};
  for (ElementType type : floatTypes)
    check({type, 3, 2, 0, 70, {2100, 11, 12, 13, 16, 17, 70}}, placement);
}

TEST_P(Kernel, AnyStridesOnEveryOperand) {
  Placement placement;
  placement.strides[Operand::Input] = {-80, 2};
  placement.strides[Operand::Weight] = {1, 0, -40};
  placement.strides[Operand::Offsets] = {-3};
  placement.strides[Operand::Bias] = {2};
  placement.strides[Operand::InitialState] = {-120, 1, 38};
  placement.strides[Operand::CaptureCount] = {2};
  placement.strides[Operand::Output] = {40, -1};
  placement.strides[Operand::FinalState] = {3, 24, -1};
  placement.strides[Operand::StateUpdate] = {1, 7, 15};
  check({ElementType::BF16, 4, 1, 2, 37}, placement);
}

TEST_P(Kernel, OffsetsPast32Bits) {
  constexpr int64_t far = int64_t{1} << 31;
  Placement placement;
  placement.strides[Operand::Input] = {far, 1};
  placement.strides[Operand::Output] = {far, 1};
  placement.strides[Operand::InitialState] = {far, 3, 1};
  placement.strides[Operand::FinalState] = {far, 3, 1};
  for (int64_t channels : {17, 24})
    check({ElementType::BF16, 4, 1, 2, channels, {1, 0, 4}}, placement);
}

TEST_P(Kernel, RefusesBadOffsets) {
  for (const auto &[offsets, message] :
       {std::pair<std::vector<double>, const char *>{{1, 2, 5}, "R1: "},
        {{0, 6, 5}, "R2: "},
        {{0, INT32_MIN, 5}, "R2: "},
        {{0, 2, 4}, "R3: "},
        {{0, 2, INT32_MAX}, "R3: "}}) {
    FixtureCase fixture =
        Problem{ElementType::F32, 4, 1, 2, 32, {2, 3}}.getFixture();
    fixture.tensors[Operand::Offsets]->data = getCycle(offsets);
    HostCall call = cantFail(HostCall::create(fixture));
    EXPECT_THAT(toString(target.run(call)), testing::StartsWith(message));
    if (!target.checksBeforeWriting())
      continue;
    for (Operand operand :
         {Operand::Output, Operand::FinalState, Operand::StateUpdate})
      for (int64_t index = 0; index < call[operand].getNumElements(); ++index)
        ASSERT_TRUE(call[operand].isPoison(index));
  }
}

/// A GPU runs such calls, and must stay inside their buffers.
TEST_P(Kernel, RefusesWildOffsets) {
  for (int64_t taps : {4, 20})
    for (uint64_t seed = 0; seed < 5; ++seed) {
      Problem problem{ElementType::F16, taps, 1, 2, 8};
      problem.lengths.resize(200, 1);
      FixtureCase fixture = problem.getFixture();
      ElementFn valid = fixture.tensors[Operand::Offsets]->data;
      fixture.tensors[Operand::Offsets]->data = [&](int64_t index) -> double {
        if (index == 0 || index == 200)
          return valid(index);
        // One seed breaks a single offset, far from the first block.
        if (seed == 0)
          return index == 199 ? 0 : valid(index);
        return getNoise(seed, seed % 2 ? 400 : INT32_MAX)(index);
      };
      HostCall call = cantFail(HostCall::create(fixture));
      EXPECT_THAT(toString(target.run(call)), testing::StartsWith("R2: "));
    }
}

CCV_RUN_ON_EVERY_TARGET(Kernel);

} // namespace
