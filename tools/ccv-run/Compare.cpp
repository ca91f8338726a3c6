//===- Compare.cpp - Judge a call's outputs -------------------------------===//

#include "Compare.h"

#include "Reference.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace ccv;
using namespace llvm;

static bool matches(const HostArray &array, int64_t index, double expected,
                    const Tolerance &tolerance) {
  double actual = array.get(index);
  if (std::isnan(actual) || std::isnan(expected))
    return tolerance.allowNaN && std::isnan(actual) && std::isnan(expected) &&
           !array.isPoison(index);
  if (std::isinf(actual))
    return array.getBits(index) == encode(array.getElementType(), expected);
  return std::isfinite(expected) &&
         std::abs(actual - expected) <=
             tolerance.absolute + (tolerance.relative * std::abs(expected));
}

static std::string describeMismatch(const HostArray &array, int64_t index,
                                    double expected) {
  SmallVector<int64_t> indices;
  int64_t rest = index;
  for (int64_t size : reverse(array.getShape())) {
    indices.insert(indices.begin(), rest % size);
    rest /= size;
  }

  std::string text;
  raw_string_ostream os(text);
  os << '[';
  interleaveComma(indices, os);
  os << format("]: expected %.9g, found ", expected);
  if (array.isPoison(index))
    os << "an element that was never written";
  else
    os << format("%.9g", array.get(index));
  if (std::isnan(expected) && std::isnan(array.get(index)) &&
      !array.isPoison(index))
    os << ", but allowNaN is not set";
  return text;
}

Error ccv::compareOutputs(const FixtureCase &fixture, const HostCall &call) {
  SmallVector<std::string> failures;
  for (Operand operand : allOperands) {
    const std::optional<FixtureTensor> &tensor = fixture.tensors[operand];
    if (!tensor || !isOutput(operand))
      continue;

    const HostArray &array = call[operand];
    int64_t mismatches = 0;
    std::string first;
    auto check = [&](int64_t index, double expected) {
      if (!matches(array, index, expected, tensor->tolerance) &&
          mismatches++ == 0)
        first = describeMismatch(array, index, expected);
    };
    if (tensor->expected)
      for (int64_t index : seq(array.getNumElements()))
        check(index, tensor->expected(index));
    else
      computeReference(call, operand, check);

    if (mismatches > 0)
      failures.push_back(formatv("{0}{1} ({2} of {3} elements differ)",
                                 getFixtureKey(operand), first, mismatches,
                                 array.getNumElements()));
    if (int64_t gaps = array.countWrittenGaps())
      failures.push_back(
          formatv("{0}: {1} places between its elements were written",
                  getFixtureKey(operand), gaps));
  }
  if (failures.empty())
    return Error::success();
  return createStringError(join(failures, "; "));
}
