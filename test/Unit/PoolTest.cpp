//===- PoolTest.cpp - The pooled form and commits, on every target --------===//

#include "Support/OnPool.h"

#include <cmath>
#include <numeric>

using namespace ccv;
using namespace ccv::test;

namespace {

using Pooled = OnPool;

TEST_P(Pooled, EveryMixOfSlotsAndLengths) {
  Problem problem = withLengths({});
  PoolUse use{0, 3};
  use.tail = 70;
  for (int64_t length : {0, 1, 2, 3, 4, 5, 23, 70})
    for (double hasState : {0, 1})
      for (int kind = 0; kind < 4; ++kind) {
        // Its own slot, another, none, or padding that names one.
        double slot = use.numSlots;
        use.numSlots += 2;
        problem.lengths.push_back(length);
        use.slots.push_back(kind == 3 ? -1 : slot);
        use.hasInitialState.push_back(hasState);
        use.writeSlots.push_back(kind == 2 ? -7 : slot + (kind % 2));
      }
  for (int64_t channels : {40, 19}) {
    problem.channels = channels;
    check(getPooled(problem, use));
  }
}

TEST_P(Pooled, AShortChunkLeavesTheSlotThatItRead) {
  check(getPooled(withLengths({1, 2, 1}), {4, 3, {0, 0, 0}, {1}, {3, 1, 2}}));
}

TEST_P(Pooled, AWideStateIsReadFromItsEnd) {
  for (auto [taps, dilation, width] : {std::tuple{4, 1, 4},
                                       {5, 1, 7},
                                       {1, 1, 2},
                                       {1, 1, 0},
                                       {3, 2, 9},
                                       {4, 1, 130}})
    check(getPooled(
        {floatTypes[width % 3], taps, dilation, 0, 40, {1, 2, 0, 5, 8, 150}},
        {7, width, {6, 0, 2, 4, 1, 5}, {1, 0, 0, 1, 0, 1}}));
}

TEST_P(Pooled, AReusedSlotIsNotRead) {
  FixtureCase fixture =
      getPooled(withLengths({1, 0, 9}), {4, 3, {2, 0, 1}, {0}, {2, 0, 1}});
  fixture.tensors[Operand::StatePool]->data = getCycle({NAN});
  check(fixture);
}

TEST_P(Pooled, APaddedBatchMayExceedThePool) {
  check(getPooled(withLengths({1, 1, 1, 1, 1, 1, 1, 1}),
                  {5, 3, {4, -1, 0, 3, -1, 1, INT32_MIN, 2}}));
  check(getPooled(withLengths({1, 2}), {0, 3, {-1, -1}}));
}

TEST_P(Pooled, NoSequences) {
  for (int64_t tail : {0, 70})
    check(getPooled(withLengths({}), {2, 3, {}, {}, {}, tail}));
  check(getCommit(withLengths({}), {2, 3}));
}

TEST_P(Pooled, AsManyTokensAsSequencesIsNotDecode) {
  check(getPooled(withLengths({2, 0, 1}), {3, 3, {2, 0, 1}}));
}

TEST_P(Pooled, ManySequencesInPlace) {
  PoolUse use{193, 3};
  Problem problem = withLengths({});
  for (int index = 0; index < 192; ++index) {
    use.slots.push_back(index * 57 % 193);
    problem.lengths.push_back(index % 16 == 0 ? 40 : 1 + (index % 3 / 2));
  }
  check(getPooled(problem, use));
}

TEST_P(Pooled, UnalignedSlicesWithF32Weights) {
  Problem problem = withLengths({1, 6, 2});
  problem.channels = 384;
  problem.f32Weights = true;
  Placement placement;
  placement.strides[Operand::Input] = {514, 1};
  placement.strides[Operand::Output] = {515, 1};
  EXPECT_TRUE(target.check(getPooled(problem, {4, 3, {3, -1, 0}, {}, {}, 1}),
                           placement));
}

TEST_P(Pooled, AnyPoolStrides) {
  Placement placement;
  placement.strides[Operand::StatePool] = {2, -40, 9};
  placement.strides[Operand::Slots] = {-2};
  placement.strides[Operand::HasInitialState] = {3};
  PoolUse use{4, 4, {3, 1, 0}, {1, 0, 1}};
  EXPECT_TRUE(target.check(getPooled(withLengths({1, 6, 2}), use), placement));
  EXPECT_TRUE(target.check(getCommit(withLengths({1, 4, 2}), use), placement));
}

TEST_P(Pooled, SlotOffsetsPast32Bits) {
  Placement placement;
  placement.strides[Operand::StatePool] = {int64_t{1} << 31, 3, 1};
  for (auto *getCase : {getPooled, getCommit})
    EXPECT_TRUE(
        target.check(getCase(withLengths({1}), {3, 3, {2}}), placement));
}

TEST_P(Pooled, CommitsEveryCount) {
  for (auto [width, capacity] : {std::pair{3, 4}, {9, 8}, {2, 0}, {130, 2}}) {
    Problem problem{floatTypes[width % 3], 4, 1, capacity,
                    width == 9 ? 19 : 40,  {}};
    PoolUse use{41, width, {}, {1, 1, 0, 1, 0, 1, 1}};
    for (int index = 0; index < 40; ++index) {
      problem.lengths.push_back(index % (capacity + 1));
      use.slots.push_back(index % 11 == 10 ? -1 : 40 - index);
    }
    check(getCommit(problem, use));
  }
}

TEST_P(Pooled, RefusesBadSlotsAndCounts) {
  Problem problem = withLengths({1, 4, 2});
  for (double slot : {3, INT32_MAX}) {
    expectRefusal(getPooled(problem, {3, 3, {0, slot, 1}}), "R4: ");
    expectRefusal(getPooled(problem, {3, 3, {0, 2, 1}, {1}, {0, 2, slot}}),
                  "R4: ");
    expectRefusal(getCommit(problem, {3, 3, {slot, 2, 1}}), "R4: ");
  }
  for (int64_t count : {-1, 5, INT32_MIN, INT32_MAX})
    expectRefusal(getCommit(withLengths({1, 0, count}), {3, 3, {0, 2, 1}}),
                  "R6: ");
  expectRefusal(getPooled(problem, {3, 3, {0, 2, 1}, {}, {}, -1}), "R3: ");
}

TEST_P(Pooled, SharingASlotIsForReadersOnly) {
  Problem problem = withLengths({1, 4, 2});
  check(getPooled(problem, {3, 3, {1, 1, 1}, {1}, {0, -1, 2}}));
  // Padding, and a sequence that has no state, read nothing.
  check(getPooled(problem, {3, 3, {1, 1, -1}, {1, 0, 1}, {1, 0, 1}}));
  expectRefusal(getPooled(problem, {3, 3, {1, 0, 1}}), "R5: ");
  expectRefusal(getPooled(problem, {3, 3, {0, 1, 2}, {1}, {2, -1, -1}}),
                "R5: ");
  expectRefusal(getPooled(problem, {4, 3, {0, 1, 2}, {1}, {3, 1, 3}}), "R5: ");
  expectRefusal(getCommit(problem, {3, 3, {1, 0, 1}}), "R5: ");
}

TEST_P(Pooled, FindsOneSharedSlotAmongMany) {
  constexpr int64_t count = 101;
  Problem problem = withLengths(std::vector<int64_t>(count, 1));
  for (auto [first, second] :
       {std::pair{0, 1}, {3, 35}, {31, 100}, {99, 100}}) {
    PoolUse use{count, 3, std::vector<double>(count)};
    std::iota(use.slots.begin(), use.slots.end(), 0);
    use.slots[first] = use.slots[second];
    expectRefusal(getPooled(problem, use), "R5: ");
  }
}

TEST_P(Pooled, ASlotOutOfRangeLeavesNoPlausibleRows) {
  for (ElementType type : floatTypes) {
    Problem problem{type, 4, 1, 4, 40, {1, 20, 2, 3}};
    expectNaNRows(getPooled(problem, {3, 3, {0, 3, -1, 1}}), 1, 21, 23);
    expectNaNRows(getPooled(problem, {3, 3, {0, 2, -1, 1}, {}, {0, 7, 0, 1}}),
                  1, 21, 23);
  }
}

CCV_RUN_ON_EVERY_TARGET(Pooled);

} // namespace
