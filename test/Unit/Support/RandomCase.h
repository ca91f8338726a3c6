//===- RandomCase.h - Seeded cases that can shrink --------------*- C++ -*-===//

#ifndef CCV_TEST_UNIT_SUPPORT_RANDOMCASE_H
#define CCV_TEST_UNIT_SUPPORT_RANDOMCASE_H

#include "Target.h"

#include <random>

namespace ccv::test {

/// Reads a number from the environment, such as CCV_RANDOM_SEED.
uint64_t readSetting(const char *name, uint64_t fallback);

/// Returns a number from `low` to `high`.
int64_t draw(std::mt19937_64 &random, int64_t low, int64_t high);

template <typename T>
T choose(std::mt19937_64 &random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

/// A call, in few enough numbers that it can be made smaller one at a time.
struct RandomCase {
  /// The last is transposed too, with each column aligned.
  enum class Order : uint8_t { Packed, Padded, Transposed, Scattered, Columns };

  /// Draws all that a kernel is specialized on.
  static RandomCase drawKernel(std::mt19937_64 &random);
  /// Turns it into a kernel of the dynamic mode, or of another kind of pool.
  void drawVariant(std::mt19937_64 &random);
  /// Gives it some of `tap_delta`, trees and snapshots.
  void drawForms(std::mt19937_64 &random);
  /// Draws the rest.
  void drawCall(std::mt19937_64 &random);

  /// Cases that are each a little simpler than this one.
  std::vector<RandomCase> listSimpler() const;

  FixtureCase getFixture() const;
  /// Does nothing unless the case has them. Only some ops take them.
  FixtureCase addPaddingFlags(FixtureCase fixture) const;
  Placement getPlacement(const FixtureCase &fixture) const;

  OpKind kind = OpKind::Varlen;
  /// In a commit, its lengths are cut to the capacity.
  Problem problem;
  /// W - P.
  int64_t extraWidth = 0;
  bool hasFlags = false, hasWriteSlots = false;
  StateLayout layout = StateLayout::Shift;
  bool hasPadSlot = false, hasF32Pool = false;
  /// A commit then has a path.
  bool hasTrees = false;
  bool hasSnapshots = false;
  /// Each holds only for a call that can do without that operand.
  bool dropsOffsets = false, dropsSlots = false;
  /// These too hold only where they can.
  bool isStacked = false, hasPaddingFlags = false;
  Order tokenOrder = Order::Packed, stateOrder = Order::Packed,
        weightOrder = Order::Packed;

  bool inPlace = false, guardInFront = false, hasNonFinite = false;
  unsigned numThreads = 1;
  /// For the data, the slots and the counts.
  uint64_t seed = 0;
};

} // namespace ccv::test

#endif // CCV_TEST_UNIT_SUPPORT_RANDOMCASE_H
