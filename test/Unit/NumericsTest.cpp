//===- NumericsTest.cpp - Rounding and invariance, on every target --------===//

#include "Support/Target.h"

#include <cfenv>
#include <cfloat>
#include <cmath>
#include <cstring>

using namespace ccv;
using namespace ccv::test;

/// Returns a call whose output is activation(weight * input).
static FixtureCase getOneTap(ElementType type, bool silu, int64_t tokens,
                             int64_t channels, ElementFn input,
                             ElementFn weight) {
  FixtureCase fixture =
      Problem{type, 1, 1, 0, channels, {tokens}, false, silu, true}
          .getFixture();
  fixture.tensors[Operand::Input]->data = std::move(input);
  fixture.tensors[Operand::Weight]->data = std::move(weight);
  fixture.tensors[Operand::Output]->tolerance.allowNaN = true;
  return fixture;
}

namespace {

class Numerics : public EveryTarget {
protected:
  HostCall run(const FixtureCase &fixture) {
    HostCall call = cantFail(HostCall::create(fixture));
    EXPECT_TRUE(succeeds(target.run(call)));
    return call;
  }
};

TEST_P(Numerics, SiLUOfEveryNarrowValue) {
  for (ElementType type : {ElementType::F16, ElementType::BF16})
    EXPECT_TRUE(target.check(getOneTap(
        type, true, 1640, 40,
        [=](int64_t index) { return decode(type, index & 0xffff); },
        getCycle({1}))));
}

TEST_P(Numerics, SiLUOverTheRangeOfF32) {
  EXPECT_TRUE(target.check(getOneTap(ElementType::F32, true, 2000, 40,
                                     getNoise(5, 100), getCycle({1}))));
  EXPECT_TRUE(target.check(
      getOneTap(ElementType::F32, true, 13, 40,
                getCycle({FLT_MAX, -FLT_MAX, INFINITY, NAN, 1e30, -1e30, 87, 89,
                          -87.5, -88.7, -88.8, -104, 0}),
                getCycle({1}))));
}

/// Multiplying by 1 leaves only the rounding, which must be exact: on every
/// tie between two narrow values, and on the f32 values next to it.
TEST_P(Numerics, RoundsOnceToNearestEven) {
  for (ElementType type : {ElementType::F16, ElementType::BF16}) {
    uint32_t numFinite = encode(type, INFINITY);
    auto nearTie = [=](int64_t index) {
      uint32_t bits = index / 3;
      double low = decode(type, bits);
      double step = bits + 1 < numFinite ? decode(type, bits + 1) - low
                                         : low - decode(type, bits - 1);
      auto tie = static_cast<float>(low + (step / 2));
      std::array near = {std::nextafter(tie, 0.0F), tie,
                         std::nextafter(tie, INFINITY)};
      return bits % 4 < 2 ? near[index % 3] : -near[index % 3];
    };
    int64_t channels = int64_t{3} * numFinite;
    HostCall call =
        run(getOneTap(type, false, 1, channels, getCycle({1}), nearTie));
    for (int64_t index = 0; index < channels; ++index)
      ASSERT_EQ(call[Operand::Output].getBits(index),
                encode(type, nearTie(index)))
          << getName(type) << " " << nearTie(index);
  }
}

/// Narrow weights have a rounding of their own. Many of these products are
/// ties.
TEST_P(Numerics, RoundsToNearestEvenWithNarrowWeights) {
  constexpr int64_t channels = 0x8000;
  for (ElementType type : {ElementType::F16, ElementType::BF16}) {
    auto every = [=](int64_t bits) { return decode(type, bits); };
    FixtureCase fixture =
        getOneTap(type, false, 1, channels, every, getCycle({1.5}));
    fixture.tensors[Operand::Weight]->elementType = type;
    HostCall call = run(fixture);
    for (int64_t bits = 0; bits < channels; ++bits)
      ASSERT_EQ(encode(type, call[Operand::Output].get(bits)),
                encode(type, 1.5 * every(bits)))
          << getName(type) << " " << every(bits);
  }
}

TEST_P(Numerics, NonFiniteValuesReachOnlyTheirTaps) {
  for (ElementType type : floatTypes) {
    FixtureCase fixture = Problem{type, 3, 2, 2}.getFixture();
    for (Operand operand : {Operand::Input, Operand::InitialState})
      fixture.tensors[operand]->data = [](int64_t index) -> double {
        if (index % 53 == 0)
          return index % 2 ? NAN : INFINITY;
        return getNoise(6, 2)(index);
      };
    for (Operand operand :
         {Operand::Output, Operand::FinalState, Operand::StateUpdate})
      fixture.tensors[operand]->tolerance.allowNaN = true;
    EXPECT_TRUE(target.check(fixture));
  }
}

TEST_P(Numerics, StatesAndCapturesKeepTheBitsOfANaN) {
  for (ElementType type : floatTypes) {
    HostCall call = cantFail(
        HostCall::create(Problem{type, 4, 1, 1, 40, {1, 2, 9}}.getFixture()));
    uint32_t signalling = encode(type, -INFINITY) | 1;
    for (Operand operand : {Operand::Input, Operand::InitialState})
      for (int64_t index = 0; index < call[operand].getNumElements(); ++index)
        call.arrays[operand]->setBits(index, signalling);
    ASSERT_TRUE(succeeds(target.run(call)));
    for (Operand operand : {Operand::FinalState, Operand::StateUpdate})
      EXPECT_EQ(getBits(call[operand]),
                std::vector(call[operand].getNumElements(), signalling));
  }
}

TEST_P(Numerics, BitsDoNotDependOnWhereASequenceIsCut) {
  for (Problem problem : {Problem{ElementType::F32, 4, 1, 0, 40, {100}},
                          Problem{ElementType::BF16, 9, 2, 0, 40, {100}}}) {
    FixtureCase fixture = problem.getFixture();
    HostCall whole = run(fixture);

    std::vector<uint32_t> output;
    std::optional<HostCall> last;
    for (int64_t length : {1, 1, 2, 0, 3, 4, 1, 17, 5, 66}) {
      problem.lengths = {length};
      FixtureCase chunk = problem.getFixture();
      chunk.tensors[Operand::Input]->data = [&](int64_t index) {
        return whole[Operand::Input].get(static_cast<int64_t>(output.size()) +
                                         index);
      };
      if (last)
        chunk.tensors[Operand::InitialState]->data = [&](int64_t index) {
          return (*last)[Operand::FinalState].get(index);
        };
      last = run(chunk);
      llvm::append_range(output, getBits((*last)[Operand::Output]));
    }
    EXPECT_EQ(output, getBits(whole[Operand::Output]));
    EXPECT_EQ(getBits((*last)[Operand::FinalState]),
              getBits(whole[Operand::FinalState]));
  }
}

TEST_P(Numerics, BitsDoNotDependOnStridesOrAlignment) {
  FixtureCase fixture = Problem().getFixture();
  for (ArrayType::Extents strides : {ArrayType::Extents{1, 85}, {41, 1}}) {
    HostCall strided = cantFail(HostCall::create(fixture));
    Placement placement;
    placement.strides[Operand::Input] = strides;
    ASSERT_TRUE(succeeds(target.run(strided, placement)));
    EXPECT_EQ(getBits(strided[Operand::Output]),
              getBits(run(fixture)[Operand::Output]));
  }
}

TEST_P(Numerics, BitsDoNotDependOnTheCallersRoundingMode) {
  FixtureCase fixture = Problem().getFixture();
  HostCall expected = run(fixture);
  HostCall call = cantFail(HostCall::create(fixture));
  std::fesetround(FE_UPWARD);
  llvm::Error error = target.run(call);
  volatile float tiny = 1e-30F;
  bool stillRoundsUp = 1 + tiny > 1;
  std::fesetround(FE_TONEAREST);

  ASSERT_TRUE(succeeds(std::move(error)));
  EXPECT_TRUE(stillRoundsUp);
  EXPECT_EQ(getBits(call[Operand::Output]), getBits(expected[Operand::Output]));
}

CCV_RUN_ON_EVERY_TARGET(Numerics);

} // namespace
