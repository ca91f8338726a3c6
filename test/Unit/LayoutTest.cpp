//===- LayoutTest.cpp - Adjacent and stacked tokens -----------------------===//

#include "Support/Target.h"

#include <gmock/gmock.h>
#include <numeric>

using namespace ccv;
using namespace ccv::test;

namespace {

class Layout : public EveryTarget {
protected:
  /// Checks with aligned channels, and then with others and a state in place.
  void check(const FixtureCase &fixture) {
    llvm::ArrayRef<int64_t> shape = fixture.tensors[Operand::Input]->shape;
    int64_t toWord = -shape[shape.size() - 2] & 7;
    for (bool second : {false, true}) {
      Placement placement = placeAlongTime(fixture, toWord + second);
      placement.inPlace = second && fixture.kind == OpKind::Varlen;
      placement.guardInFront = !second;
      EXPECT_TRUE(target.check(fixture, placement))
          << getName(fixture.kind) << testing::PrintToString(shape.vec())
          << (second ? " unaligned" : "");
    }
  }

  void checkBothPasses(const FixtureCase &forward) {
    check(forward);
    check(getBackward(forward));
  }
};

TEST_P(Layout, EveryLengthAroundAWordAndAWarp) {
  Problem problem{ElementType::BF16, 4, 1, 0, 12};
  for (int64_t length : {0, 1, 3, 7, 8, 9, 16, 17, 48, 255, 256, 264, 1025}) {
    problem.lengths.assign(3, length);
    checkBothPasses(getStacked(problem.getFixture(), 3));
  }
  problem.lengths.resize(40);
  std::iota(problem.lengths.begin(), problem.lengths.end(), 0);
  checkBothPasses(problem.getFixture());
}

TEST_P(Layout, ChannelCountsAroundAVector) {
  for (int64_t channels : {2, 7, 33, 130})
    checkBothPasses(getStacked(
        Problem{ElementType::BF16, 4, 1, 0, channels, {40, 40}}.getFixture(),
        2));
}

TEST_P(Layout, KernelSizesAndDilations) {
  for (auto [taps, dilation] : {std::pair{1, 1}, {3, 5}, {50, 1}})
    checkBothPasses(
        getStacked(Problem{floatTypes[taps % 2], taps, dilation, 0, 8, {96, 96}}
                       .getFixture(),
                   2));
}

TEST_P(Layout, APoolWithPaddingAndAFreshSlot) {
  Problem problem{ElementType::F16, 4, 1, 2, 12, {24, 24, 24, 24}};
  PoolUse use{3, 5, {2, -1, 0, -1}, {1, 1, 0, 1}, {1, -1, 0, -1}};
  check(getStacked(getPooled(problem, use), 4));
  use.tail = 19;
  problem.lengths = {1, 30, 41, 2};
  check(getPooled(problem, use));
}

TEST_P(Layout, AStackWithAdjacentChannelsAndGaps) {
  FixtureCase forward = getStacked(
      Problem{ElementType::BF16, 4, 1, 0, 24, {37, 37, 37}}.getFixture(), 3);
  Placement placement{/*inPlace=*/false, /*guardInFront=*/true};
  for (Operand operand : {Operand::Input, Operand::Output, Operand::OutputGrad})
    placement.strides[operand] = {int64_t{40} * 32, 32, 1};
  EXPECT_TRUE(target.check(forward, placement));
  EXPECT_TRUE(target.check(getBackward(forward), placement));
}

TEST_P(Layout, OffsetsPast32Bits) {
  constexpr int64_t far = int64_t{1} << 31;
  FixtureCase forward = getStacked(
      Problem{ElementType::BF16, 4, 1, 0, 2, {32, 32}}.getFixture(), 2);
  for (ArrayType::Extents strides :
       {ArrayType::Extents{far, 1, 32}, {32, 1, far}}) {
    Placement placement{/*inPlace=*/false, /*guardInFront=*/true};
    for (Operand operand : llvm::make_filter_range(allOperands, isPerToken))
      placement.strides[operand] = strides;
    EXPECT_TRUE(target.check(forward, placement));
    EXPECT_TRUE(target.check(getBackward(forward), placement));
  }
}

TEST_P(Layout, RefusesWildOffsets) {
  FixtureCase fixture =
      Problem{ElementType::BF16, 4, 1, 0, 12, std::vector<int64_t>(50, 8)}
          .getFixture();
  for (double scale : {800, INT32_MAX}) {
    fixture.tensors[Operand::Offsets]->data = [&](int64_t index) {
      return index % 50 == 0 ? 8.0 * index : getNoise(1, scale)(index);
    };
    for (const FixtureCase &pass : {fixture, getBackward(fixture)}) {
      HostCall call = cantFail(HostCall::create(pass));
      EXPECT_THAT(toString(target.run(call, placeAlongTime(pass, /*gap=*/0))),
                  testing::StartsWith("R2: "));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Layout,
                         testing::Values("Tuned", "Portable", "CUDAForward",
                                         "CUDAShuffled"),
                         [](const auto &info) { return info.param; });

} // namespace
