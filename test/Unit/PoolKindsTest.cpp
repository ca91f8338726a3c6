//===- PoolKindsTest.cpp - Cursors, the pad slot and f32 pools ------------===//

#include "Support/OnPool.h"
#include <cmath>

using namespace ccv;
using namespace ccv::test;

static constexpr StateLayout draft = StateLayout::Draft,
                             ring = StateLayout::Ring;

/// Most tests share these kernels: K = 4 and W = 6, in bf16.
static FixtureCase getCase(StateLayout layout, std::vector<int64_t> lengths,
                           std::vector<double> slots,
                           std::vector<double> cursor, int64_t numSlots = 3,
                           int64_t channels = 40) {
  return getPooled({ElementType::BF16, 4, 1, 0, channels, std::move(lengths)},
                   {numSlots,
                    6,
                    std::move(slots),
                    {},
                    {},
                    /*tail=*/2,
                    layout,
                    std::move(cursor),
                    /*padSlot=*/1});
}

/// Gives each cursor each length, in a slot of its own.
static FixtureCase getEveryMix(Problem problem, StateLayout layout,
                               int64_t width, bool isF32 = false) {
  PoolUse use{0, width};
  use.layout = layout;
  use.isF32 = isF32;
  int64_t most = width - problem.getHistory() + 1;
  std::vector<int64_t> cursors = {1, (most / 2) + 1, most},
                       lengths = {1, 0, std::min<int64_t>(2, most), most};
  if (layout == ring) {
    cursors.insert(cursors.end(), {0, 2, width, width + 1, INT32_MAX});
    lengths.insert(lengths.end(), {width, width + 1, 70});
  }
  problem.lengths.clear();
  for (int64_t cursor : cursors)
    for (int64_t length : lengths) {
      problem.lengths.push_back(length);
      use.cursor.push_back(cursor);
      use.slots.push_back(use.numSlots++);
    }
  return getPooled(problem, use);
}

namespace {

using Cursors = OnPool;

TEST_P(Cursors, EveryMixOfCursorsAndLengths) {
  for (StateLayout layout : {draft, ring})
    for (int64_t channels : {3, 19, 40, 75})
      for (auto [type, width] : {std::pair{ElementType::F32, 3},
                                 {ElementType::F16, 4},
                                 {ElementType::BF16, 18}})
        check(getEveryMix({type, 4, 1, 0, channels}, layout, width));
}

TEST_P(Cursors, NoHistoryOrALongOne) {
  for (StateLayout layout : {draft, ring})
    for (auto [taps, dilation, width] :
         {std::tuple{1, 1, 0}, {1, 1, 3}, {3, 2, 300}, {50, 1, 52}})
      EXPECT_TRUE(target.check(getEveryMix(
          {floatTypes[taps % 3], taps, dilation, 0, 35}, layout, width)))
          << "K=" << taps << " W=" << width;
}

TEST_P(Cursors, ALongSequenceGoesAroundTheRing) {
  check(getCase(ring, {1025, 127, 128}, {3, 0, 2}, {5, 0, 4}, 4));
}

TEST_P(Cursors, OnlyTheHistoryIsRead) {
  for (StateLayout layout : {draft, ring}) {
    FixtureCase fixture =
        getCase(layout, {1, 3}, {2, 0}, {layout == draft ? 2. : 4.});
    fixture.tensors[Operand::StatePool]->data =
        getCycle({NAN, 1, 2, 3, NAN, NAN});
    check(fixture);
  }
}

/// Engines pad with empty sequences, and leave anything in their cursors.
TEST_P(Cursors, PaddingAndEmptySequencesTouchNoSlot) {
  for (StateLayout layout : {draft, ring})
    check(getCase(layout, {1, 0, 9, 2, 0, 1, 1, 0}, {0, 0, 1, 2, 2, -1, 1, 0},
                  {2, -5, INT32_MAX, 1, 99, INT32_MIN, 0, 1}));
}

TEST_P(Cursors, ManySequencesOrChannels) {
  std::vector<double> slots(192);
  for (size_t index = 0; index < slots.size(); ++index)
    slots[index] = index * 57 % 193;
  for (StateLayout layout : {draft, ring}) {
    check(getCase(layout, std::vector<int64_t>(192, 1), slots, {1, 4, 2}, 193));
    EXPECT_TRUE(target.check(getCase(layout, {4}, {0}, {3}, 1, 65536)));
  }
}

TEST_P(Cursors, FarAndUnalignedMemory) {
  Placement placement;
  placement.strides[Operand::StatePool] = {int64_t{1} << 31, 6, 1};
  placement.strides[Operand::Input] = {(int64_t{1} << 31) + 1, 1};
  placement.strides[Operand::Output] = {515, 1};
  for (StateLayout layout : {draft, ring})
    EXPECT_TRUE(
        target.check(getCase(layout, {1, 2}, {2, 0}, {4}, 3, 384), placement));
}

TEST_P(Cursors, RefusesWhatBreaksR7) {
  for (double cursor : {0, 5, -1, INT32_MIN, INT32_MAX})
    expectRefusal(getCase(draft, {1, 2}, {0, 2}, {1, cursor}), "R7: ");
  for (int64_t length : {5, 70})
    expectRefusal(getCase(draft, {1, length}, {0, 2}, {1}), "R7: ");
  for (double cursor : {-1, INT32_MIN})
    expectRefusal(getCase(ring, {1, 9}, {0, 2}, {1, cursor}), "R7: ");
  expectRefusal(getCase(ring, {1, 9}, {0, 3}, {1}), "R4: ");
  expectRefusal(getCase(draft, {1, 2}, {2, 2}, {1}), "R5: ");
  // Slot 1 is the pad slot, whose cursor means nothing.
  expectNaNRows(getCase(draft, {1, 2, 2}, {0, 2, 1}, {1, 0, 0}), 1, 3, 7);
  expectNaNRows(getCase(draft, {1, 70}, {0, 2}, {1}), 1, 71, 73);
  expectNaNRows(getCase(ring, {1, 9}, {0, 2}, {1, -1}), 1, 10, 12);
}

/// Each step's drafts are accepted in turn from 1 up to all of them.
TEST_P(Cursors, SpeculationGivesTheBitsOfOneCall) {
  constexpr int64_t channels = 40, drafts = 4;
  const std::vector<int64_t> accepted = {1, 4, 2, 3, 4, 1, 1};
  Problem whole{ElementType::BF16, 4, 1, 0, channels, {llvm::sum_of(accepted)}};
  FixtureCase plain = whole.getFixture();
  plain.tensors[Operand::InitialState]->data = getCycle({0});
  HostCall expected = cantFail(HostCall::create(plain));
  ASSERT_TRUE(succeeds(target.run(expected)));

  ElementFn pool = getCycle({0});
  int64_t done = 0, cursor = 1;
  for (int64_t count : accepted) {
    FixtureCase step =
        getCase(draft, {drafts}, {0}, {static_cast<double>(cursor)});
    step.tensors[Operand::StatePool]->data = pool;
    step.tensors[Operand::Input]->data = [&](int64_t index) -> double {
      return index < count * channels
                 ? expected[Operand::Input].get((done * channels) + index)
                 : NAN;
    };
    auto call = std::make_shared<HostCall>(cantFail(HostCall::create(step)));
    ASSERT_TRUE(succeeds(target.run(*call)));
    for (int64_t index = 0; index < count * channels; ++index)
      ASSERT_EQ((*call)[Operand::Output].getBits(index),
                expected[Operand::Output].getBits((done * channels) + index));
    pool = [call](int64_t index) {
      return (*call)[Operand::StatePool].get(index);
    };
    done += cursor = count;
  }
}

CCV_RUN_ON_EVERY_TARGET(Cursors);

using PoolKinds = OnPool;

TEST_P(PoolKinds, ThePadSlotIsLikeANegativeOne) {
  Problem problem = withLengths({1, 4, 2, 1, 3});
  // It need not be in the pool.
  for (double pad : {0, 77}) {
    PoolUse use{4, 3, {pad, 1, pad, 2, 3}, {1}, {1, 1, pad, pad, 3}};
    use.padSlot = static_cast<int64_t>(pad);
    EXPECT_TRUE(target.check(getPooled(problem, use)));
    use.writeSlots.clear();
    EXPECT_TRUE(target.check(getCommit(problem, use)));
  }
}

/// The pool's noise needs all of an f32, so to round it anywhere would show.
TEST_P(PoolKinds, AnF32PoolIsUsedAsItIsStored) {
  for (int64_t channels : {3, 19, 40}) {
    Problem problem = withLengths({1, 0, 2, 4, 1, 3});
    problem.channels = channels;
    PoolUse use{7, 4, {6, 0, 2, 4, 1, 5}, {1, 1, 1, 1, 0, 1}};
    use.isF32 = true;
    check(getCommit(problem, use));
    problem.lengths.back() = 70;
    check(getPooled(problem, use));
    for (StateLayout layout : {draft, ring})
      check(getEveryMix({ElementType::F16, 4, 1, 0, channels}, layout, 6,
                        /*isF32=*/true));
  }
}

/// Adding half an ulp to such a NaN would carry into its sign.
TEST_P(PoolKinds, AnF32PoolMayHoldANaNThatBF16Cannot) {
  PoolUse use{2, 4, {1, 0}, {1}};
  use.isF32 = true;
  HostCall call =
      cantFail(HostCall::create(getPooled(withLengths({1, 3}), use)));
  HostArray &pool = *call.arrays[Operand::StatePool];
  for (int64_t index = 0; index < pool.getNumElements(); ++index)
    pool.setBits(index, 0x7fffffff);
  ASSERT_TRUE(succeeds(target.run(call)));
  const HostArray &output = call[Operand::Output];
  for (int64_t index = 0; index < output.getNumElements(); ++index)
    ASSERT_TRUE(std::isnan(output.get(index))) << index;
  EXPECT_EQ(pool.getBits(0), 0x7fffffffU);
}

CCV_RUN_ON_EVERY_TARGET(PoolKinds);

} // namespace
