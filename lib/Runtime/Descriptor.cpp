//===- Descriptor.cpp - What a precompiled kernel takes -------------------===//

#include "ccv/Runtime/Descriptor.h"

using namespace ccv;

/// The first key of each group.
static constexpr int64_t kernelKeys = 0x1800, geometryKeys = 0x2000,
                         layoutKeys = 0x3000;

/// Calls `visit(key, field, highest value)` in the order of the keys. Users'
/// objects hold these keys and the enumerators' values, so both only ever grow
/// at the end.
template <typename Descriptor, typename Visit>
static void forEachField(Descriptor &descriptor, Visit visit) {
  auto &kernel = descriptor.specialization;
  int64_t key = kernelKeys;
  visit(key++, kernel.kind, static_cast<OpKind>(opNames.size() - 1));
  visit(key++, kernel.taps, INT64_MAX);
  visit(key++, kernel.stateWidth, INT64_MAX);
  visit(key++, kernel.dataType, ElementType::BF16);
  visit(key++, kernel.weightType, ElementType::BF16);
  visit(key++, kernel.stateType, ElementType::BF16);
  visit(key++, descriptor.x86Level, INT64_MAX);
  for (auto &number : kernel.numbers)
    visit(key++, number, INT64_MAX);
  if (auto &geometry = descriptor.geometry) {
    key = geometryKeys;
    visit(key++, geometry->maxThreadsPerBlock, INT64_MAX);
    visit(key++, geometry->channelsPerThread, INT64_MAX);
    visit(key++, geometry->maxTileLength, INT64_MAX);
    visit(key++, geometry->headLength, INT64_MAX);
    visit(key++, geometry->firstTiledToken, INT64_MAX);
    visit(key++, geometry->warpsPerMultiprocessor, INT64_MAX);
    visit(key++, geometry->checkersPerSequence, INT64_MAX);
  }

  for (size_t index = 0; index < allOperands.size(); ++index)
    visit(layoutKeys + static_cast<int64_t>(index), kernel.orders[index],
          MemoryOrder::Strided);
}

std::vector<int64_t> KernelDescriptor::encode() const {
  std::vector<int64_t> words;
  forEachField(*this, [&](int64_t key, auto field, auto) {
    if (auto value = static_cast<int64_t>(field))
      words.insert(words.end(), {key, value});
  });
  words.push_back(0);
  return words;
}

Status KernelDescriptor::decode(const int64_t *words) {
  geometry.reset();
  for (const int64_t *entry = words; *entry != 0; entry += 2)
    if (*entry == geometryKeys)
      geometry.emplace();

  // An entry that is not understood is never passed, so it is left at the end.
  forEachField(*this, [&](int64_t key, auto &field, auto highest) {
    field = {};
    if (words[0] != key || words[1] > static_cast<int64_t>(highest))
      return;
    field = static_cast<std::remove_reference_t<decltype(field)>>(words[1]);
    words += 2;
  });
  if (*words == 0)
    return Status::success();
  return Status::failure(
      "this kernel needs a newer libccv_runtime, such as that of the "
      "ccv-compile that wrote it",
      Status::Kind::Unavailable);
}
