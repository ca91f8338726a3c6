//===- DescriptorTest.cpp - What precompiled objects hold -----------------===//

#include "ccv/Runtime/Descriptor.h"

#include <gmock/gmock.h>

using namespace ccv;
using testing::HasSubstr;
using Words = std::vector<int64_t>;

/// Objects hold such words, so they must always mean what this test expects.
static Words getStoredWords() {
  return {0x1000, 1,   0x1001, 4, 0x1002, 2, 0x1003, 5,  0x1004, 7,
          0x1005, 1,   0x1006, 2, 0x1007, 1, 0x1008, 3, //
          0x2000, 128, 0x2001, 8, 0x2002, 6, 0x2003, 11, 0x2004, 9,
          0x2005, 10,  0x3000, 3, 0x3007, 1, 0x300d, 2,  0};
}

namespace {

TEST(Descriptor, StoredWordsKeepTheirMeaning) {
  KernelDescriptor descriptor;
  ASSERT_FALSE(descriptor.decode(getStoredWords().data()).failed());
  Specialization expected{4,
                          2,
                          5,
                          7,
                          OpKind::Pooled,
                          Activation::SiLU,
                          ElementType::BF16,
                          ElementType::F16};
  expected.setLayout(Operand::Input, Layout::Strided);
  expected.setLayout(Operand::WriteSlots, Layout::Packed);
  expected.setLayout(Operand::StatePool, Layout::Transposed);
  EXPECT_EQ(descriptor.specialization.getBytes(), expected.getBytes());
  EXPECT_EQ(descriptor.x86Level, 3);
  DeviceGeometry geometry = descriptor.geometry.value_or(DeviceGeometry());
  EXPECT_EQ((Words{geometry.maxThreadsPerBlock, geometry.channelsPerThread,
                   geometry.maxTileLength, geometry.headLength,
                   geometry.firstTiledToken, geometry.warpsPerMultiprocessor}),
            (Words{128, 8, 6, 11, 9, 10}));
  EXPECT_EQ(descriptor.encode(), getStoredWords());
}

TEST(Descriptor, SoDoThoseOfOtherPoolsAndTheDynamicMode) {
  Words words = {0x1009, 2, 0x100a, 1, 0x100b, 1, 0x100c, 16, 0x100d, 3,
                 0x3012, 1, 0x3013, 3, 0x3014, 1, 0};
  KernelDescriptor descriptor;
  ASSERT_FALSE(descriptor.decode(words.data()).failed());
  const Specialization &kernel = descriptor.specialization;
  Attributes attributes = kernel.getAttributes();
  EXPECT_EQ(attributes.stateLayout, "ring");
  EXPECT_EQ(
      (Words{attributes.padSlot, attributes.groupSize, attributes.deltaOffset}),
      (Words{0, 16, 3}));
  EXPECT_TRUE(kernel.hasWidePool && kernel.has(Operand::Cursor) &&
              kernel.has(Operand::PreviousMask));
  EXPECT_EQ(kernel.getLayout(Operand::KernelDelta), Layout::Strided);
  EXPECT_EQ(descriptor.encode(), words);
}

TEST(Descriptor, WhatIsLeftOutIsZero) {
  KernelDescriptor descriptor;
  ASSERT_FALSE(descriptor.decode(getStoredWords().data()).failed());
  Words words = {0x1001, 3, 0};
  ASSERT_FALSE(descriptor.decode(words.data()).failed());
  EXPECT_EQ(descriptor.specialization.getBytes(),
            (Specialization{3, 0}.getBytes()));
  EXPECT_FALSE(descriptor.geometry);
  EXPECT_EQ(descriptor.encode(), words);
}

TEST(Descriptor, RefusesWhatOnlyALaterVersionKnows) {
  for (const Words &words :
       {Words{0x1001, 4, 0x10ff, 1, 0x3000, 1, 0}, Words{0x30ff, 1, 0},
        Words{0x1000, 99, 0}, Words{0x1006, 99, 0}, Words{0x3000, 99, 0}}) {
    Status status = KernelDescriptor().decode(words.data());
    EXPECT_EQ(status.getKind(), Status::Kind::Unavailable);
    EXPECT_THAT(status.getMessage(), HasSubstr("a newer libccv_runtime"));
  }
}

} // namespace
