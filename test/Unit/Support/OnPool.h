//===- OnPool.h - The fixture of tests on a pool ----------------*- C++ -*-===//

#ifndef CCV_TEST_UNIT_SUPPORT_ONPOOL_H
#define CCV_TEST_UNIT_SUPPORT_ONPOOL_H

#include "Target.h"
#include <cmath>
#include <gmock/gmock.h>

namespace ccv::test {

class OnPool : public EveryTarget {
protected:
  /// Checks in both common layouts of the pool, against both guard pages.
  void check(const FixtureCase &fixture) {
    llvm::ArrayRef<int64_t> shape = fixture.tensors[Operand::StatePool]->shape;
    Placement placement;
    EXPECT_TRUE(target.check(fixture, placement)) << "W=" << shape[2];
    placement.guardInFront = true;
    placement.strides[Operand::StatePool] = {(shape[1] * shape[2]) + 8, 1,
                                             shape[1]};
    EXPECT_TRUE(target.check(fixture, placement))
        << "W=" << shape[2] << ", channels innermost";
  }

  /// A target that does not check first must still stay inside its buffers.
  void expectRefusal(const FixtureCase &fixture, const char *rule) {
    HostCall call = cantFail(HostCall::create(fixture));
    EXPECT_THAT(toString(target.run(call)), testing::StartsWith(rule));
    if (!target.checksBeforeWriting())
      return;
    EXPECT_EQ(getBits(call[Operand::StatePool]), getBits(*call.oldPool));
    if (const std::optional<HostArray> &output = call.arrays[Operand::Output])
      for (int64_t index = 0; index < output->getNumElements(); ++index)
        ASSERT_TRUE(output->isPoison(index));
  }

  /// Where a broken rule is found only while the call runs, the rows from
  /// `begin` to `end` must be NaN. Padding follows them up to `paddingEnd`.
  void expectNaNRows(const FixtureCase &fixture, int64_t begin, int64_t end,
                     int64_t paddingEnd) {
    HostCall call = cantFail(HostCall::create(fixture));
    EXPECT_THAT(toString(target.run(call)),
                testing::ContainsRegex("^R[479]: "));
    if (target.checksBeforeWriting())
      return;
    const HostArray &output = call[Operand::Output];
    for (int64_t index = 0; index < output.getNumElements(); ++index) {
      int64_t row = index / output.getShape()[1];
      ASSERT_FALSE(output.isPoison(index)) << row;
      ASSERT_EQ(std::isnan(output.get(index)), begin <= row && row < end)
          << row;
      if (end <= row && row < paddingEnd)
        ASSERT_EQ(output.get(index), 0) << row;
    }
  }

  static Problem withLengths(std::vector<int64_t> lengths) {
    return {ElementType::BF16, 4, 1, 4, 40, std::move(lengths)};
  }
};

} // namespace ccv::test

#endif // CCV_TEST_UNIT_SUPPORT_ONPOOL_H
