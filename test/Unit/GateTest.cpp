//===- GateTest.cpp - Gates and a residual change no bit ------------------===//
//
// CCV_RANDOM_SEED picks other cases, and CCV_RANDOM_KERNELS more of them.
//
//===----------------------------------------------------------------------===//

#include "Compare.h"
#include "Support/RandomCase.h"

using namespace ccv;
using namespace ccv::test;

static constexpr std::array fusedOperands = {
    Operand::InputGate, Operand::OutputGate, Operand::Residual};

/// Adds the operands that have a bit in `which`.
static FixtureCase withGates(FixtureCase fixture, unsigned which) {
  for (auto [index, operand] : llvm::enumerate(fusedOperands))
    if (which & (1U << index)) {
      fixture.tensors[operand] = fixture.tensors[Operand::Input];
      fixture.tensors[operand]->data = getNoise(77 + index, 2);
    }
  return fixture;
}

/// Returns which rows of the output some sequence computes.
static std::vector<bool> findComputedRows(const HostCall &call) {
  int64_t length = call.attributes.tokensPerSequence;
  std::vector<bool> rows(call[Operand::Input].getShape()[0]);
  auto getOffset = [&](int64_t index) {
    return length ? index * length
                  : static_cast<int64_t>(call[Operand::Offsets].get(index));
  };
  int64_t count = length ? static_cast<int64_t>(rows.size()) / length
                         : call[Operand::Offsets].getNumElements() - 1;
  for (int64_t index = 0; index < count; ++index) {
    int64_t slot = call.arrays[Operand::Slots]
                       ? static_cast<int64_t>(call[Operand::Slots].get(index))
                       : index;
    bool isFlagged =
        call.arrays[Operand::Padding] && call[Operand::Padding].get(index) != 0;
    if (slot >= 0 && slot != call.attributes.padSlot && !isFlagged)
      std::fill(rows.begin() + getOffset(index),
                rows.begin() + getOffset(index + 1), true);
  }
  return rows;
}

/// Expects of `fused` the bits of the plain op, between steps on the host.
static testing::AssertionResult
matchesUnfused(Target &target, FixtureCase fused, const Placement &placement) {
  HostCall given = cantFail(HostCall::create(fused));
  ElementType type = given[Operand::Input].getElementType();
  auto apply = [&](Operand operand, int64_t index, double value) {
    if (!given.arrays[operand])
      return value;
    double other = given[operand].get(index);
    return decode(type,
                  encode(type, operand == Operand::Residual ? value + other
                                                            : value * other));
  };
  FixtureCase unfused = fused;
  for (Operand operand : fusedOperands)
    unfused.tensors[operand].reset();
  unfused.tensors[Operand::Input]->data = [&](int64_t index) {
    return apply(Operand::InputGate, index, given[Operand::Input].get(index));
  };
  HostCall plain = cantFail(HostCall::create(unfused));
  if (llvm::Error error = target.run(plain, placement))
    return succeeds(std::move(error));

  for (Operand operand : allOperands)
    if (isOutput(operand) && fused.tensors[operand]) {
      fused.tensors[operand]->tolerance = {0, 0, /*allowNaN=*/true};
      fused.tensors[operand]->expected = [&, operand](int64_t index) {
        return plain[operand].get(index);
      };
    }
  std::vector<bool> isComputed = findComputedRows(given);
  fused.tensors[Operand::Output]->expected = [&](int64_t index) {
    double value = plain[Operand::Output].get(index);
    value = apply(Operand::Residual, index,
                  apply(Operand::OutputGate, index, value));
    return isComputed[index / given[Operand::Input].getShape()[1]] ? value : 0;
  };
  return target.check(fused, placement);
}

namespace {
using Gates = EveryTarget;

TEST_P(Gates, GiveTheUnfusedBits) {
  std::mt19937_64 generator(readSetting("CCV_RANDOM_SEED", 1) +
                            std::hash<std::string>()(GetParam()));
  uint64_t kernels = readSetting("CCV_RANDOM_KERNELS", 40) * 3 /
                     (GetParam() == "Tuned" ? 4 : 16);
  for (uint64_t kernel = 0; kernel < kernels; ++kernel) {
    RandomCase random = RandomCase::drawKernel(generator);
    random.isStacked = false;
    if (random.kind == OpKind::Commit)
      random.kind = OpKind::Pooled;
    if (kernel % 3 == 2)
      random.drawVariant(generator);
    if (kernel % 3 == 1)
      random.drawForms(generator);
    auto which = choose<unsigned>(generator, {1, 2, 3, 4, 5, 6, 7, 7, 7});
    for (int call = 0; call < 8; ++call) {
      random.drawCall(generator);
      FixtureCase fixture = withGates(random.getFixture(), which);
      Placement placement = random.getPlacement(fixture);
      placement.inPlace = random.inPlace;
      ASSERT_TRUE(matchesUnfused(target, fixture, placement))
          << "kernel " << kernel << ", call " << call;
    }
  }
}

/// The last tile overlaps the one before it, in a band and after a decode step.
TEST_P(Gates, AddAResidualInPlaceOnce) {
  for (int64_t taps : {3, 21})
    for (int64_t channels : {1, 17, 33, 47, 64, 75, 2049}) {
      Problem problem{ElementType::BF16, taps, 1, 0, channels, {1, 9, 0, 2}};
      EXPECT_TRUE(matchesUnfused(target, withGates(problem.getFixture(), 7),
                                 {/*inPlace=*/true}))
          << "K = " << taps << ", C = " << channels;
    }
}

TEST_P(Gates, AddAResidualInPlaceOnceAlongTime) {
  Problem problem;
  problem.channels = 9;
  for (int64_t length : {21, 37, 70}) {
    problem.lengths = {length};
    FixtureCase fixture = withGates(problem.getFixture(), 7);
    Placement placement{/*inPlace=*/true};
    for (Operand operand : allOperands)
      if (getDims(operand)[0] == Dim::Tokens)
        placement.strides[operand] = {1, length};
    EXPECT_TRUE(matchesUnfused(target, fixture, placement)) << length;
  }
}

CCV_RUN_ON_EVERY_TARGET(Gates);
} // namespace
