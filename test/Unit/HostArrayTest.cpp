//===- HostArrayTest.cpp - The oracle's 16-bit floats ---------------------===//

#include "HostArray.h"

#include "llvm/ADT/APFloat.h"

#include <cmath>
#include <gtest/gtest.h>

using namespace ccv;
using llvm::APFloat;

static void compareWithAPFloat(ElementType type,
                               const llvm::fltSemantics &semantics) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    double value = APFloat(semantics, llvm::APInt(16, bits)).convertToDouble();
    if (std::isnan(value)) {
      ASSERT_TRUE(std::isnan(decode(type, bits)));
      continue;
    }
    ASSERT_EQ(decode(type, bits), value);

    double tie = (value + decode(type, (bits + 1) & 0xffff)) / 2;
    for (double x : {value, value * 1.001, value * 1e30, tie,
                     std::nextafter(tie, 0), std::nextafter(tie, tie * 2)}) {
      if (std::isnan(x))
        continue;
      APFloat rounded(x);
      bool losesInfo = false;
      rounded.convert(semantics, APFloat::rmNearestTiesToEven, &losesInfo);
      ASSERT_EQ(encode(type, x), rounded.bitcastToAPInt().getZExtValue()) << x;
    }
  }
}

namespace {

TEST(NarrowFloats, F16AgreesWithAPFloat) {
  compareWithAPFloat(ElementType::F16, APFloat::IEEEhalf());
}

TEST(NarrowFloats, BF16AgreesWithAPFloat) {
  compareWithAPFloat(ElementType::BF16, APFloat::BFloat());
}

} // namespace
