//===- CPUTilesTest.cpp - Each way that a CPU covers its channels ---------===//

#include "Support/Target.h"
#include "ccv/Kernel/CPU/Target.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace ccv;
using namespace ccv::test;

/// Returns a target with the usual tiles of AVX2, and these fields besides.
static std::unique_ptr<Target> createWith(const std::string &fields) {
  bool fma = cantFail(CPUTarget::get("native")).hasFMA;
  return createCPUTarget(
      {Pipeline::Tuned, "native",
       "#ccv.cpu_schedule<token_tile = 16, channel_block = 64, rows = 2, "
       "lanes = 16, unroll_taps = true, window = true, fma = " +
           llvm::toStringRef(fma).str() + ", " + fields + ">"},
      2);
}

/// Guard pages catch a tile that reaches past either end.
static void checkEachWay(Target &target, const Problem &problem,
                         Placement placement = {}) {
  for (bool inPlace : {false, true})
    for (bool guardInFront : {false, true}) {
      placement.inPlace = inPlace;
      placement.guardInFront = guardInFront;
      EXPECT_TRUE(target.check(problem.getFixture(), placement))
          << getName(problem.type) << ", C = " << problem.channels
          << ", in place " << inPlace << ", first length "
          << problem.lengths.front();
    }
}

static void checkEachWidth(Target &target) {
  for (ElementType type : floatTypes)
    for (int64_t channels : {2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 65, 81}) {
      checkEachWay(target, {type, 4, 1, 2, channels, {1, 5, 0, 1, 2, 37}});
      checkEachWay(target, {type, 4, 1, 2, channels, {1}});
    }
}

/// Returns strides that put the last dimension but one of `operands` innermost.
static Placement transpose(const FixtureCase &fixture,
                           llvm::ArrayRef<Operand> operands) {
  Placement placement;
  for (Operand operand : operands) {
    if (!fixture.tensors[operand])
      continue;
    const auto &shape = fixture.tensors[operand]->shape;
    placement.strides[operand] =
        shape.size() == 2
            ? ArrayType::Extents{1, shape[0]}
            : ArrayType::Extents{shape[1] * shape[2], 1, shape[1]};
  }
  return placement;
}

namespace {

TEST(CPUTiles, NarrowAndOverlappingTilesCoverEachWidth) {
  checkEachWidth(Target::get("Tuned"));
}

/// Without AVX-512, LLVM moves the elements under a mask one by one.
TEST(CPUTiles, MaskedTilesCoverEachWidth) {
  checkEachWidth(*createWith("masks = true"));
}

/// A store past the caches faults unless it is aligned, and the guard page
/// behind an odd width makes sure that it is not.
TEST(CPUTiles, OnlyWholeCacheLinesAreStreamed) {
  std::unique_ptr<Target> target =
      createWith("streams = true, stream_state_kib = 0, stream_output_kib = 0");
  for (int64_t channels : {32, 40, 48, 81, 144}) {
    Problem problem{ElementType::F32, 4, 1, 0, channels, {1, 1, 37, 2, 1}};
    checkEachWay(*target, problem);
    for (int64_t stride : {160, 161}) {
      Placement padded;
      padded.strides[Operand::Output] = {stride, 1};
      checkEachWay(*target, problem, padded);
    }
  }
}

/// A tile has 16 tokens, and a work item about 2048.
TEST(CPUTiles, TilesAlongTimeCoverEachLength) {
  for (ElementType type : {ElementType::F32, ElementType::BF16})
    for (int64_t dilation : {1, 5, 6})
      for (int64_t length : {16, 18, 19, 30, 31, 32, 33, 47, 3100}) {
        Placement placement;
        placement.strides[Operand::Input] = {1, length + 22};
        placement.strides[Operand::Output] = {1, length + 22};
        checkEachWay(Target::get("Tuned"),
                     {type, 4, dilation, 0, 9, {length, 2, 20}}, placement);
      }
}

/// A column has 12 rows or 4, a strip 48 rows of 64 channels, and a work item
/// about 512 tokens. Decode takes 4 taps at a time, or 8 of 16 bits.
TEST(CPUTiles, ColumnsCoverEachLengthAndWidth) {
  for (auto [type, taps, dilation] : {std::tuple{ElementType::F32, 17, 1},
                                      {ElementType::BF16, 31, 1},
                                      {ElementType::F16, 20, 3}})
    for (int64_t channels : {15, 16, 17, 79, 80, 145}) {
      Problem problem{type, taps,     dilation,
                      0,    channels, {1, 3, 0, 12, 17, 49, 101}};
      if (channels == 17)
        problem.lengths.push_back(1100);
      for (const Problem &each :
           {problem, Problem{type, taps, dilation, 0, channels, {1}}})
        checkEachWay(Target::get("Tuned"), each);
      if (type != ElementType::BF16)
        continue;
      checkEachWay(
          Target::get("Tuned"), problem,
          transpose(problem.getFixture(), {Operand::Input, Operand::Output}));
      // A step this short has blocks of several strips.
      problem.lengths = {1, 4, 1, 2};
      checkEachWay(Target::get("Tuned"), problem,
                   transpose(problem.getFixture(),
                             {Operand::InitialState, Operand::FinalState}));
    }
}

TEST(CPUTiles, ASlotTooWideForRegistersAdvancesInEitherOrder) {
  for (StateLayout layout :
       {StateLayout::Shift, StateLayout::Draft, StateLayout::Ring})
    for (int64_t taps : {4, 22}) {
      Problem problem{ElementType::F32, taps, 1, 0, 37, {1, 1, 1, 5, 19, 1}};
      PoolUse use{7, 41, {6, 0, 2, 3, 5, 1}};
      use.layout = layout;
      // The end of a ring cuts the history inside a chunk, and between two.
      if (layout != StateLayout::Shift)
        use.cursor = {1, 2, 5, 7, 19, 20};
      FixtureCase fixture = getPooled(problem, use);
      for (const Placement &placement :
           {Placement(), transpose(fixture, Operand::StatePool)})
        EXPECT_TRUE(Target::get("Tuned").check(fixture, placement))
            << "K = " << taps << ", layout " << static_cast<int>(layout);
    }
}

/// Adding half an ulp to such a NaN would carry into its sign.
TEST(CPUTiles, PairsKeepANaNThatBF16CannotHold) {
  Problem problem{ElementType::BF16, 2, 1, 0, 64, {1, 4}, false, false, true};
  HostCall call = cantFail(HostCall::create(problem.getFixture()));
  HostArray &weight = *call.arrays[Operand::Weight];
  for (int64_t index = 0; index < weight.getNumElements(); ++index)
    weight.setBits(index, 0x7fffffff);
  ASSERT_TRUE(succeeds(Target::get("Tuned").run(call)));
  const HostArray &output = call[Operand::Output];
  for (int64_t index = 0; index < output.getNumElements(); ++index)
    ASSERT_TRUE(std::isnan(output.get(index))) << index;
}

} // namespace
