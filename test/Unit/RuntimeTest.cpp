//===- RuntimeTest.cpp - Memory checks and the thread pool ----------------===//

#include "ccv/Runtime/CallChecks.h"
#include "ccv/Runtime/Overlap.h"

#include <algorithm>
#include <gmock/gmock.h>
#include <random>
#include <set>

using namespace ccv;
using testing::HasSubstr;

static std::multiset<intptr_t> listBytes(const Buffer &buffer) {
  std::multiset<intptr_t> bytes;
  int64_t width = getByteWidth(buffer.type.elementType);
  const auto &[shape, strides] = std::tie(buffer.type.shape, buffer.strides);
  for (int64_t i = 0; i < shape[0]; ++i)
    for (int64_t j = 0; j < shape[1]; ++j)
      for (int64_t k = 0; k < shape[2]; ++k)
        for (int64_t byte = 0; byte < width; ++byte)
          bytes.insert(
              reinterpret_cast<intptr_t>(buffer.data) + byte +
              (width * (i * strides[0] + j * strides[1] + k * strides[2])));
  return bytes;
}

namespace {

TEST(Overlap, AgreesWithEnumeration) {
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  auto pick = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  auto pickBuffer = [&] {
    return Buffer{{pick(0, 1) ? ElementType::F32 : ElementType::F16,
                   3,
                   {pick(0, 4), pick(1, 4), pick(1, 3)}},
                  reinterpret_cast<void *>(pick(4000, 4200)),
                  {pick(-30, 30), pick(-9, 9), pick(-3, 3)}};
  };
  for (int trial = 0; trial < 20000; ++trial) {
    Buffer first = pickBuffer();
    Buffer second = pickBuffer();
    std::multiset<intptr_t> bytes = listBytes(first);
    bool shares = false;
    for (intptr_t byte : listBytes(second))
      shares |= bytes.count(byte) > 0;
    ASSERT_EQ(overlap(first, second), shares) << trial;
    ASSERT_EQ(overlapsItself(first),
              std::adjacent_find(bytes.begin(), bytes.end()) != bytes.end())
        << trial;
  }
}

/// One dimension of a slice, as in Python.
struct Range {
  int64_t start, step, count;

  bool has(int64_t index) const {
    return index >= start && (index - start) % step == 0 &&
           (index - start) / step < count;
  }
  /// If the two meet at all, they do within one period of both.
  bool meets(const Range &other) const {
    int64_t first = std::max(start, other.start);
    for (int64_t index = first; index < first + (step * other.step); ++index)
      if (has(index) && other.has(index))
        return true;
    return false;
  }
};

TEST(Overlap, IsExactForSlicesOfMillionsOfRows) {
  std::seed_seq seed{2};
  std::mt19937 random(seed);
  auto pick = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  int numDisjoint = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    ArrayType whole{pick(0, 1) ? ElementType::F32 : ElementType::F16,
                    3,
                    {pick(3'000'000, 300'000'000), pick(1, 9), pick(1, 41)}};
    std::array<Buffer, 2> slices;
    std::array<std::array<Range, 3>, 2> ranges;
    for (size_t side = 0; side < 2; ++side) {
      Buffer &slice = slices[side] = Buffer::getContiguous(whole, nullptr);
      intptr_t element = 0;
      for (size_t dim = 0; dim < 3; ++dim) {
        int64_t size = whole.shape[dim];
        int64_t start = pick(0, std::min<int64_t>(size - 1, 40));
        int64_t step = pick(1, 5);
        int64_t count = pick(1, ((size - 1 - start) / step) + 1);
        ranges[side][dim] = {start, step, count};
        bool isReversed = pick(0, 3) == 0;
        element += (start + (isReversed ? step * (count - 1) : 0)) *
                   slice.strides[dim];
        slice.strides[dim] *= isReversed ? -step : step;
        slice.type.shape[dim] = count;
      }
      slice.data = reinterpret_cast<void *>(
          4096 + (element * getByteWidth(whole.elementType)));
      ASSERT_FALSE(overlapsItself(slice)) << trial;
    }
    bool shares = true;
    for (size_t dim = 0; dim < 3; ++dim)
      shares &= ranges[0][dim].meets(ranges[1][dim]);
    ASSERT_EQ(overlap(slices[0], slices[1]), shares) << trial;
    numDisjoint += !shares;
  }
  EXPECT_GT(numDisjoint, 1000);
  EXPECT_LT(numDisjoint, 4800);
}

/// The checks read no data, so any addresses will do.
class Memory : public testing::Test {
protected:
  Memory() {
    place(Operand::Input, {ElementType::F32, 2, {tokens, 8}});
    place(Operand::Weight, {ElementType::F32, 3, {8, 1, 4}});
    place(Operand::Offsets, {ElementType::I32, 1, {3}});
    place(Operand::InitialState, {ElementType::F32, 3, {2, 8, 3}});
    place(Operand::Output, {ElementType::F32, 2, {tokens, 8}});
    place(Operand::FinalState, {ElementType::F32, 3, {2, 8, 3}});
  }

  void place(Operand operand, const ArrayType &type) {
    call.buffers[operand] = Buffer::getContiguous(type, getAddress(operand, 0));
  }

  static void *getAddress(Operand operand, intptr_t element) {
    return reinterpret_cast<void *>(
        ((static_cast<intptr_t>(operand) + 1) << 40) + (4 * element));
  }

  Buffer &get(Operand operand) { return *call.buffers[operand]; }
  std::string check() const { return checkCall(call).getMessage(); }

  static constexpr int64_t tokens = 100'000'000;
  Call call;
};

TEST_F(Memory, TheStatesMayBeOneViewButNotTwo) {
  get(Operand::FinalState) = get(Operand::InitialState);
  EXPECT_EQ(check(), "");
  get(Operand::FinalState).strides = {24, 1, 8};
  EXPECT_EQ(check(), "memory: final_state: expected memory of its own, found "
                     "an overlap with initial_state");
}

TEST_F(Memory, ColumnSlicesOfOneArrayMayTouchButNotCross) {
  get(Operand::Input).strides = get(Operand::Output).strides = {20, 1};
  for (intptr_t column : {8, 12}) {
    get(Operand::Output).data = getAddress(Operand::Input, column);
    EXPECT_EQ(check(), "");
  }
  for (intptr_t column : {0, 7, 13}) {
    get(Operand::Output).data = getAddress(Operand::Input, column);
    EXPECT_THAT(check(), HasSubstr("an overlap with input"));
  }
}

TEST_F(Memory, ColumnSlicesMayHaveDifferentRowStrides) {
  get(Operand::Input).strides = {40, 1};
  get(Operand::Output).strides = {60, 1};
  get(Operand::Output).data = getAddress(Operand::Input, 8);
  EXPECT_EQ(check(), "");
  get(Operand::Output).data = getAddress(Operand::Input, 13);
  EXPECT_THAT(check(), HasSubstr("an overlap with input"));
}

TEST_F(Memory, OnlyAnInputMayBeBroadcast) {
  get(Operand::Input).strides[0] = 0;
  EXPECT_EQ(check(), "");
  get(Operand::Output).strides[0] = 0;
  EXPECT_THAT(check(), HasSubstr("output: expected an address for each"));
}

TEST_F(Memory, RefusesBuffersThatCannotExist) {
  get(Operand::Weight).data = nullptr;
  EXPECT_THAT(check(), HasSubstr("weight: expected data"));
  get(Operand::Input).strides[0] = INT64_MAX / 2;
  EXPECT_THAT(check(), HasSubstr("input: expected strides that fit"));
}

} // namespace
