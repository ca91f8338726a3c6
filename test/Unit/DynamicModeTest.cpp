//===- DynamicModeTest.cpp - The dynamic two-tap mode ---------------------===//
//
// Its formula leaves no bit open, so each check here is exact.
//
//===----------------------------------------------------------------------===//

#include "Support/Target.h"
#include <cmath>
#include <numeric>

using namespace ccv;
using namespace ccv::test;

static Problem getProblem(ElementType type, int64_t groupSize, int64_t channels,
                          std::vector<int64_t> lengths = {5, 0, 1, 2, 70, 1}) {
  return makeDynamic({type, 2, 1, 2, channels, std::move(lengths)}, groupSize,
                     /*deltaOffset=*/1);
}

namespace {

class DynamicMode : public EveryTarget {
protected:
  /// Checks with separate and with shared states, against both guard pages.
  void check(const Problem &problem, Placement placement = {}) {
    for (bool second : {false, true}) {
      placement.inPlace = placement.guardInFront = second;
      EXPECT_TRUE(target.check(problem.getFixture(), placement))
          << getName(problem.type) << " g=" << problem.groupSize
          << " C=" << problem.channels;
    }
  }
};

TEST_P(DynamicMode, GroupsOfEverySizeAgainstATile) {
  for (auto [type, groupSize] : {std::pair{ElementType::F32, 1},
                                 {ElementType::BF16, 1},
                                 {ElementType::F16, 2},
                                 {ElementType::BF16, 3},
                                 {ElementType::F32, 12},
                                 {ElementType::BF16, 16},
                                 {ElementType::F16, 64}})
    for (int64_t groups : {1, 2, 3, 9, 17, 33})
      check(getProblem(type, groupSize, groups * groupSize));
}

TEST_P(DynamicMode, EveryLengthAroundATile) {
  std::vector<int64_t> lengths(20);
  std::iota(lengths.begin(), lengths.end(), 0);
  lengths.insert(lengths.end(), {127, 128, 129, 1025});
  check(getProblem(ElementType::BF16, 16, 48, lengths));
  check(getProblem(ElementType::BF16, 16, 48, {2, 0, 1}));
  check(getProblem(ElementType::BF16, 16, 48, {0, 0}));
}

TEST_P(DynamicMode, ManySequencesOrChannels) {
  check(getProblem(ElementType::F32, 1, 1, std::vector<int64_t>(70000, 1)));
  check(getProblem(ElementType::BF16, 16, 65536, {1, 4}));
}

TEST_P(DynamicMode, FarUnalignedAndReversedMemory) {
  constexpr int64_t far = int64_t{1} << 31;
  Placement placement;
  placement.strides[Operand::KernelDelta] = {far + 1, 514, 1};
  check(getProblem(ElementType::BF16, 1, 384, {1, 3}), placement);
  placement.strides[Operand::KernelDelta] = {1, -300, 1300};
  placement.strides[Operand::PreviousMask] = {-3, 7};
  placement.strides[Operand::Input] =
      placement.strides[Operand::Output] = {1, 85};
  check(getProblem(ElementType::F16, 4, 40), placement);
}

/// Random bits have subnormals, overflows, infinities, NaNs and ties. Among the
/// masks is 0, which is no reset.
TEST_P(DynamicMode, RoundsEachStepOverTheWholeRange) {
  for (auto [type, groupSize] : {std::pair{ElementType::F32, 1},
                                 {ElementType::F16, 2},
                                 {ElementType::BF16, 1},
                                 {ElementType::BF16, 16}}) {
    FixtureCase fixture =
        getProblem(type, groupSize, 512, {1, 200, 1}).getFixture();
    for (Operand operand : allOperands) {
      std::optional<FixtureTensor> &tensor = fixture.tensors[operand];
      if (!tensor || tensor->elementType != type)
        continue;
      tensor->tolerance.allowNaN = true;
      if (isOutput(operand))
        continue;
      ElementFn noise = getNoise(static_cast<uint64_t>(operand), 1);
      bool isMask = operand == Operand::PreviousMask;
      tensor->data = [=, type = type](int64_t index) -> double {
        if (isMask && index % 3 != 0)
          return index % 2;
        auto bits = static_cast<uint32_t>((noise(index) + 1) * 0x1p31);
        double value = decode(type, bits >> (32 - (8 * getByteWidth(type))));
        return index % 97 == 0 ? std::copysign(index % 2 ? INFINITY : 0, value)
                               : value;
      };
    }
    EXPECT_TRUE(target.check(fixture)) << getName(type);
  }
}

CCV_RUN_ON_EVERY_TARGET(DynamicMode);

} // namespace
