//===- Signature.cpp - What a whole function takes and gives --------------===//

#include "ccv/Runtime/Signature.h"

#include "ccv/Runtime/Overlap.h"

#include <algorithm>
#include <cstdlib>

using namespace ccv;
using std::to_string;

static constexpr int64_t dynamic = ArrayType::dynamic;

/// The name and the width of each type, by its number.
static constexpr std::pair<const char *, int64_t> elementTypes[] = {
    {"no type", 0}, {"f32", 4}, {"f16", 2}, {"bf16", 2}, {"i32", 4},
    {"i1", 1},      {"i8", 1},  {"i16", 2}, {"i64", 8},  {"f64", 8}};

static std::pair<const char *, int64_t> getTypeInfo(int32_t type) {
  return elementTypes[type > 0 && type <= CcvF64 ? type : 0];
}

int64_t ccv::getTensorTypeWidth(int32_t type) {
  return getTypeInfo(type).second;
}

int64_t ccv::countBytes(const CcvTensor &tensor) {
  int64_t bytes = getTensorTypeWidth(tensor.type);
  for (int32_t dim = 0; dim < tensor.rank; ++dim)
    bytes *= tensor.shape[dim];
  return bytes;
}

static std::string describeExtents(const int64_t *extents, size_t count) {
  std::string text = "[";
  for (size_t dim = 0; dim < count; ++dim)
    text.append(dim > 0 ? ", " : "")
        .append(extents[dim] == dynamic ? "?" : to_string(extents[dim]));
  return text + "]";
}

std::string Parameter::describe() const {
  return getTypeInfo(type).first +
         (" " + describeExtents(shape.data(), shape.size()));
}

static Status refuse(const std::string &name, const std::string &expected,
                     const std::string &found,
                     Status::Kind kind = Status::Kind::InvalidValue) {
  return Status::failure(name + ": expected " + expected + ", found " + found,
                         kind);
}

static bool matches(int64_t expected, int64_t found) {
  return expected == dynamic || expected == found;
}

static Status checkType(const Parameter &parameter, const CcvTensor &given) {
  if (given.rank < 0 || given.rank > CcvMaxRank)
    return refuse(parameter.name, parameter.describe(),
                  "rank " + to_string(given.rank));
  if (given.type == parameter.type &&
      std::equal(parameter.shape.begin(), parameter.shape.end(), given.shape,
                 given.shape + given.rank, [](int64_t expected, int64_t size) {
                   return size >= 0 && matches(expected, size);
                 }))
    return Status::success();
  return refuse(parameter.name, parameter.describe(),
                getTypeInfo(given.type).first +
                    (" " + describeExtents(given.shape, given.rank)),
                given.type == parameter.type ? Status::Kind::InvalidValue
                                             : Status::Kind::InvalidType);
}

Status Parameter::accept(CcvTensor &given) const {
  constexpr int64_t maxReach = int64_t{1} << 54;
  CCV_TRY(checkType(*this, given));
  std::vector<int64_t> packed(given.rank);
  int64_t count = 1;
  for (int32_t dim = given.rank - 1; dim >= 0; --dim) {
    packed[dim] = count;
    int64_t reach = 0;
    if (__builtin_mul_overflow(count, given.shape[dim], &count) ||
        __builtin_mul_overflow(given.strides[dim], given.shape[dim], &reach) ||
        count > maxReach || reach > maxReach || reach < -maxReach)
      return refuse(name, "sizes and strides that fit the address space",
                    "larger ones");
  }

  const std::vector<int64_t> &expected = strides.empty() ? packed : strides;
  for (int32_t dim = 0; dim < given.rank; ++dim)
    if (count > 0 && given.shape[dim] > 1 &&
        !matches(expected[dim], given.strides[dim]))
      return refuse(name,
                    "strides " + describeExtents(expected.data(), given.rank),
                    describeExtents(given.strides, given.rank));
  // The code may go by either, where they differ.
  for (int32_t dim = 0; dim < given.rank; ++dim)
    if (expected[dim] != dynamic)
      given.strides[dim] = expected[dim];

  if (count > 0 && !given.data)
    return refuse(name, "data", "a null pointer");
  if (reinterpret_cast<uintptr_t>(given.data) % getTensorTypeWidth(type) != 0)
    return refuse(name, "an address that is a multiple of the element's size",
                  "another");
  return Status::success();
}

/// Views the bytes of `tensor`, or where that takes too many dimensions, all
/// from its first to its last.
static Buffer viewAsBytes(const CcvTensor &tensor) {
  int64_t width = getTensorTypeWidth(tensor.type);
  // Pairs of size and stride, from the innermost on.
  std::vector<std::pair<int64_t, int64_t>> dims = {{width, 1}};
  char *first = static_cast<char *>(tensor.data);
  int64_t extent = width;
  for (int32_t dim = tensor.rank - 1; dim >= 0; --dim) {
    int64_t size = tensor.shape[dim];
    int64_t stride = std::abs(tensor.strides[dim]) * width;
    first -= tensor.strides[dim] < 0 ? stride * (size - 1) : 0;
    extent += stride * (size - 1);
    if (stride == dims.back().first * dims.back().second)
      dims.back().first *= size;
    else if (size > 1)
      dims.emplace_back(size, stride);
  }
  if (dims.size() > ArrayType::maxRank)
    dims = {{extent, 1}};

  Buffer buffer{{ElementType::Bool}, first};
  buffer.type.rank = 0;
  for (auto [size, stride] : dims) {
    buffer.type.shape[buffer.type.rank] = size;
    buffer.strides[buffer.type.rank++] = stride;
  }
  return buffer;
}

Status Signature::checkCounts(int64_t numArguments, int64_t numResults) const {
  auto check = [](const char *what, const std::vector<Parameter> &parameters,
                  int64_t count) {
    auto expected = static_cast<int64_t>(parameters.size());
    if (count == expected)
      return Status::success();
    std::string found = to_string(count);
    if (count >= 0 && count < expected)
      found += ", and so none for " + parameters[count].name;
    return refuse(what, to_string(expected), found);
  };
  CCV_TRY(check("arguments", arguments, numArguments));
  return check("results", results, numResults);
}

Status Signature::accept(std::vector<CcvTensor> &given) const {
  for (size_t i = 0; i < arguments.size(); ++i)
    CCV_TRY(arguments[i].accept(given[i]));
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].isWritten || countBytes(given[i]) == 0)
      continue;
    Buffer written = viewAsBytes(given[i]);
    if (overlapsItself(written))
      return refuse(arguments[i].name, "an address for each element",
                    "strides that repeat one");
    for (size_t j = 0; j < arguments.size(); ++j)
      if (j != i && countBytes(given[j]) > 0 &&
          overlap(written, viewAsBytes(given[j])))
        return refuse(arguments[i].name, "memory of its own",
                      "an overlap with " + arguments[j].name);
  }
  return Status::success();
}
