//===- Problem.h - Seeded calls for tests -----------------------*- C++ -*-===//

#ifndef CCV_TEST_UNIT_SUPPORT_PROBLEM_H
#define CCV_TEST_UNIT_SUPPORT_PROBLEM_H

#include "HostCall.h"

#include <gtest/gtest.h>
#include <vector>

namespace ccv::test {

/// Describes a call with pseudo-random data, to be held to the tolerances that
/// the operator promises.
struct Problem {
  ElementType type = ElementType::F32;
  int64_t taps = 4;
  int64_t dilation = 1;
  int64_t capacity = 0;
  /// Whole vectors on a GPU, and on a CPU some left over.
  int64_t channels = 40;
  std::vector<int64_t> lengths = {5, 0, 1, 2, 70, 3, 4};
  bool bias = true;
  bool silu = true;
  bool f32Weights = false;
  /// g, for the dynamic mode, and else 0. The other fields must meet C12.
  int64_t groupSize = 0;
  int64_t deltaOffset = 0;
  /// g, for `tap_delta`, and else 0.
  int64_t tapGroup = 0;
  bool f32Deltas = false;

  int64_t getHistory() const { return (taps - 1) * dilation; }
  FixtureCase getFixture() const;
};

/// The operands that a pool adds. An empty list is an absent operand.
struct PoolUse {
  int64_t numSlots = 0;
  int64_t width = 0;
  std::vector<double> slots, hasInitialState, writeSlots;
  /// The rows past the last sequence.
  int64_t tail = 0;
  StateLayout layout = StateLayout::Shift;
  std::vector<double> cursor;
  int64_t padSlot = -1;
  bool isF32 = false;
};

/// Returns `problem` in the dynamic mode, with what that forbids changed.
Problem makeDynamic(Problem problem, int64_t groupSize,
                    int64_t deltaOffset = 0);
/// Returns `problem` in the pooled form.
FixtureCase getPooled(const Problem &problem, const PoolUse &use);
/// Returns a commit, in which `problem`'s lengths are the accepted counts.
FixtureCase getCommit(const Problem &problem, const PoolUse &use);

/// Each optional operand, and what it is the gradient of.
inline constexpr std::pair<Operand, Operand> gradients[] = {
    {Operand::OutputGrad, Operand::Output},
    {Operand::FinalStateGrad, Operand::FinalState},
    {Operand::InputGrad, Operand::Input},
    {Operand::WeightGrad, Operand::Weight},
    {Operand::BiasGrad, Operand::Bias},
    {Operand::InitialStateGrad, Operand::InitialState}};
inline constexpr unsigned allGradients = 0b111111, withoutStates = 0b011101;

/// Returns the backward call, with the gradients that have a bit in `which`.
FixtureCase getBackward(const FixtureCase &forward,
                        unsigned which = allGradients);
/// Returns a call whose sequences have one length with its tokens as [B, L, C].
FixtureCase getStacked(FixtureCase fixture, int64_t sequences);
/// Returns a call in which those sequences are padding, by their flags.
FixtureCase withPadding(FixtureCase fixture, std::vector<double> flags);

/// Returns the call with one more operand of integers, which repeat `values`.
FixtureCase withIntegers(FixtureCase fixture, Operand operand,
                         llvm::ArrayRef<int64_t> shape,
                         std::vector<double> values);

Tolerance getOutputTolerance(ElementType type);

/// Data that is a fixed function of the index and `seed`, in [-scale, scale].
ElementFn getNoise(uint64_t seed, double scale);

/// Data that repeats `values`.
ElementFn getCycle(std::vector<double> values);

/// Returns the bits of every element.
std::vector<uint32_t> getBits(const HostArray &array);

/// For EXPECT_TRUE, which then shows the error's message.
testing::AssertionResult succeeds(llvm::Error error);

inline constexpr std::array floatTypes = {ElementType::F32, ElementType::F16,
                                          ElementType::BF16};

} // namespace ccv::test

#endif // CCV_TEST_UNIT_SUPPORT_PROBLEM_H
