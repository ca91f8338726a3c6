//===- TreeTest.cpp - Trees of drafts, and their commits ------------------===//

#include "Support/OnPool.h"
#include <numeric>

using namespace ccv;
using namespace ccv::test;

static FixtureCase withParents(const FixtureCase &fixture,
                               std::vector<double> parents) {
  return withIntegers(fixture, Operand::Parents,
                      fixture.tensors[Operand::Input]->shape[0],
                      std::move(parents));
}

namespace {
using Trees = OnPool;

TEST_P(Trees, AChainChangesNothing) {
  FixtureCase plain =
      getPooled(withLengths({5, 0, 1, 2}), {4, 3, {3, 0, 2, 1}});
  HostCall expected = cantFail(HostCall::create(plain));
  HostCall found = cantFail(
      HostCall::create(withParents(plain, {-1, 0, 1, 2, 3, -1, -1, 0})));
  ASSERT_TRUE(succeeds(target.run(expected)));
  ASSERT_TRUE(succeeds(target.run(found)));
  for (Operand operand :
       {Operand::Output, Operand::StatePool, Operand::StateUpdate})
    EXPECT_EQ(getBits(found[operand]), getBits(expected[operand]));
}

/// On several threads, the last tokens would be another work item's.
TEST_P(Trees, ALateTokenMayFollowTheHistory) {
  std::vector<double> parents(700);
  for (size_t token : llvm::seq(parents.size()))
    parents[token] = token % 5 == 4 ? -1 : static_cast<double>(token) - 1;
  check(withParents(getPooled(withLengths({700}), {1, 3, {0}}), parents));
}

/// A prompt, which may start again from the history, and then drafts.
TEST_P(Trees, BranchesMayFollowALongTrunk) {
  std::vector<double> parents(60);
  std::iota(parents.begin(), parents.end(), -1);
  parents[7] = -1;
  parents[20] = 15;
  llvm::append_range(parents, std::array{59, 59, 61, 60, 63, 62, 65});
  for (auto [taps, dilation] : {std::pair(4, 9), std::pair(31, 1)}) {
    Problem problem{ElementType::F32, taps, dilation, 0, 40, {67}};
    check(withParents(getPooled(problem, {1, 70, {0}}), parents));
  }
}

TEST_P(Trees, PaddingHasAnyParents) {
  check(withParents(getPooled(withLengths({2, 2}), {2, 3, {-1, 1}, {}, {}, 1}),
                    {INT32_MAX, INT32_MIN, -1, -1, 7}));
  check(withParents(getPooled(withLengths({0, 0}), {2, 3, {0, 1}}), {}));
  check(withParents(getPooled(withLengths({}), {2, 3, {}, {}, {}, 2}), {9}));
}

TEST_P(Trees, RefusesAParentThatIsNotEarlier) {
  FixtureCase plain = getPooled(withLengths({2, 3}), {2, 3, {1, 0}});
  for (double parent : {-2, 1, 2, INT32_MIN, INT32_MAX})
    expectRefusal(withParents(plain, {-1, 0, -1, parent, 1}), "R8: ");
  expectRefusal(withParents(plain, {0, 0, -1, 0, 1}), "R8: ");
}

TEST_P(Trees, RefusesAPathOutsideTheCapture) {
  auto withPath = [](double token) {
    return withIntegers(getCommit(withLengths({1, 3}), {2, 3, {1, 0}}),
                        Operand::Path, {2, 4}, {3, -5, 9, 9, 0, 2, token, 77});
  };
  check(withPath(3));
  for (double token : {-1, 4, INT32_MIN, INT32_MAX})
    expectRefusal(withPath(token), "R6: ");
}

TEST_P(Trees, CapturesAndCommits64Tokens) {
  Problem problem = withLengths({64, 70, 9, 0});
  problem.capacity = 64;
  check(withIntegers(getPooled(problem, {4, 3, {3, 0, 2, 1}}),
                     Operand::CaptureCount, 4, {64, 99, 64, 64}));
  problem.lengths = {64, 63, 9, 0};
  check(withIntegers(getCommit(problem, {4, 40, {3, 0, 2, 1}}), Operand::Path,
                     {4, 64}, {63, 0, 17, 5, 41}));
}

CCV_RUN_ON_EVERY_TARGET(Trees);
} // namespace
