//===- SnapshotTest.cpp - States that are saved on the way ----------------===//

#include "Support/OnPool.h"

using namespace ccv;
using namespace ccv::test;

/// Gives each sequence two.
static FixtureCase withSnapshots(FixtureCase fixture, std::vector<double> ends,
                                 std::vector<double> slots) {
  std::array<int64_t, 2> shape = {static_cast<int64_t>(ends.size() / 2), 2};
  fixture =
      withIntegers(fixture, Operand::SnapshotEnds, shape, std::move(ends));
  return withIntegers(fixture, Operand::SnapshotSlots, shape, std::move(slots));
}

namespace {
using Snapshots = OnPool;

TEST_P(Snapshots, EarlyOnesHaveTheSamplesFromBeforeTheCall) {
  for (int64_t width : {3, 40})
    check(withSnapshots(getPooled(withLengths({300, 1, 0, 2}),
                                  {12, width, {0, 1, 2, 3}, {1, 1, 1, 0}}),
                        {2, 256, 0, 1, 0, 0, 1, 2},
                        {4, 5, 6, 7, 8, 9, 10, 11}));
}

TEST_P(Snapshots, ThoseThatAreNotWrittenMayHoldAnything) {
  PoolUse use{4, 3, {0, -1}};
  use.padSlot = 3;
  check(withSnapshots(getPooled(withLengths({5, 2}), use), {99, -1, 99, -1},
                      {3, -4, 0, INT32_MAX}));
  check(withSnapshots(getPooled(withLengths({}), use), {}, {}));
}

TEST_P(Snapshots, MayTakeASlotThatIsNamedButNotUsed) {
  check(withSnapshots(getPooled(withLengths({5}), {2, 3, {0}, {0}, {-1}}),
                      {2, 5}, {0, 1}));
}

TEST_P(Snapshots, RefusesWhatBreaksARule) {
  FixtureCase plain =
      getPooled(withLengths({5, 2}), {6, 3, {0, 1}, {1}, {0, 2}});
  for (double slot : {6, INT32_MAX})
    expectRefusal(withSnapshots(plain, {1, 2, 1, 2}, {3, 4, -1, slot}), "R4: ");
  // Another's slot, its own two, another's snapshot and its own.
  for (double slot : {0, 1, 2, 3, 5})
    expectRefusal(withSnapshots(plain, {1, 2, 1, 2}, {3, 4, 5, slot}), "R5: ");
  for (double end : {-1, 3, INT32_MIN, INT32_MAX})
    expectRefusal(withSnapshots(plain, {1, 2, 1, end}, {3, 4, -1, 5}), "R9: ");

  plain.tensors[Operand::Slots].reset();
  plain.tensors[Operand::WriteSlots].reset();
  check(withSnapshots(plain, {1, 2, 1, 2}, {3, 4, 5, 2}));
  expectRefusal(withSnapshots(plain, {1, 2, 1, 2}, {3, 1, 5, 2}), "R5: ");
}

TEST_P(Snapshots, ABrokenOneLeavesNoPlausibleRows) {
  FixtureCase plain = getPooled(withLengths({1, 20, 2}), {5, 3, {0, 1, -1}});
  expectNaNRows(withSnapshots(plain, {0, 0, 1, 2, 0, 0}, {2, -1, 3, 5, -1, -1}),
                1, 21, 23);
  expectNaNRows(
      withSnapshots(plain, {0, 0, 1, 21, 0, 0}, {2, -1, 3, 4, -1, -1}), 1, 21,
      23);
}

CCV_RUN_ON_EVERY_TARGET(Snapshots);
} // namespace
