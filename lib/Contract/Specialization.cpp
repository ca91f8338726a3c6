//===- Specialization.cpp - What a kernel is compiled for -----------------===//

#include "ccv/Contract/Specialization.h"

#include "ccv/Contract/Constraints.h"

using namespace ccv;
using std::to_string;

static constexpr int64_t dynamic = ArrayType::dynamic;

/// Returns a dimension in which `buffer` lacks the stride that is `fixed`.
static std::optional<int64_t> findWrongStride(const Buffer &buffer,
                                              const ArrayType::Extents &fixed) {
  // Callers differ on a stride that is never used.
  for (int64_t dim = 0; dim < buffer.type.rank; ++dim)
    if (fixed[dim] != dynamic && fixed[dim] != buffer.strides[dim] &&
        buffer.type.shape[dim] != 1 && !buffer.isEmpty())
      return dim;
  return std::nullopt;
}

/// The usual case, which is quicker to tell than a order's strides are to
/// find.
static bool isRowMajor(const Buffer &buffer) {
  int64_t stride = 1;
  for (int64_t dim = buffer.type.rank - 1; dim >= 0; --dim) {
    int64_t size = buffer.type.shape[dim];
    if (size <= 0 || (size > 1 && buffer.strides[dim] != stride) ||
        __builtin_mul_overflow(stride, size, &stride))
      return false;
  }
  return true;
}

Specialization Specialization::get(const Call &call) {
  Specialization result;
  result.kind = call.kind;
  result.isStacked = call.isStacked();
  result.stateWidth = call.getStateWidth();
  result.dataType = call.buffers[getTokens(call.kind)]->type.elementType;
  result.stateType = call.buffers[getOldState(call.kind)]->type.elementType;
  if (call.kind != OpKind::Commit) {
    result.taps = call.getSize(Operand::Weight, 2);
    result.weightType = call.buffers[Operand::Weight]->type.elementType;
  }
  if (const std::optional<Buffer> &deltas = call.buffers[Operand::TapDelta])
    result.deltaType = deltas->type.elementType;
  result.setAttributes(call.attributes);
  if (call.kind == OpKind::Commit)
    result.numbers[static_cast<size_t>(AttrKind::CaptureCapacity)] =
        call.getSize(Operand::Captured, 1);

  for (Operand operand : call.buffers.getPresent()) {
    result.setOrder(operand, MemoryOrder::Packed);
    if (isRowMajor(*call.buffers[operand]))
      continue;
    for (MemoryOrder order :
         {MemoryOrder::Packed, MemoryOrder::Transposed, MemoryOrder::Strided}) {
      result.setOrder(operand, order);
      if (!findWrongStride(*call.buffers[operand], result.getStrides(operand)))
        break;
    }
  }
  return result;
}

void Specialization::setAttributes(const Attributes &attributes) {
  forEachAttrKind([&](auto constant) {
    constexpr AttrKind attr = constant;
    bool matters =
        isSpecialized(kind, attr) || attr == AttrKind::CaptureCapacity;
    if ((attr == AttrKind::Dilation && taps == 1) ||
        (attr == AttrKind::PadSlot && attributes.padSlot < 0))
      matters = false;
    numbers[static_cast<size_t>(attr)] =
        matters ? attributes.get(attr) : getInfo(attr).defaultNumber;
  });
}

Attributes Specialization::getAttributes() const {
  Attributes attributes;
  for (AttrKind attr : allAttrKinds)
    attributes.set(attr, get(attr));
  if (has(Operand::Input) && !has(Operand::Offsets))
    attributes.tokensPerSequence = dynamic;
  return attributes;
}

static std::string describe(int64_t number) { return to_string(number); }
static std::string describe(bool has) { return has ? "an operand" : "none"; }
template <typename Enum>
static std::string describe(Enum value) {
  return std::string(getName(value));
}

template <typename T>
static Status match(std::string_view subject, T compiled, T found) {
  if (compiled == found)
    return Status::success();
  return violation("kernel", subject, describe(compiled) + ", as compiled",
                   describe(found),
                   std::is_same_v<T, ElementType> ? Status::Kind::InvalidType
                                                  : Status::Kind::InvalidValue);
}

Status Specialization::checkAccepts(const Call &call) const {
  Specialization found = get(call);
  CCV_TRY(match("op", kind, found.kind));
  for (Operand operand : allOperands)
    CCV_TRY(match(getName(operand), has(operand), found.has(operand)));
  CCV_TRY(match("input rank", getRank(Operand::Input, isStacked),
                getRank(Operand::Input, found.isStacked)));
  CCV_TRY(match("data type", dataType, found.dataType));
  CCV_TRY(match("weight type", weightType, found.weightType));
  CCV_TRY(match("tap_delta type", deltaType, found.deltaType));
  CCV_TRY(match("taps", taps, found.taps));
  for (AttrKind attr : allAttrKinds)
    if (get(attr) != found.get(attr))
      return violation("kernel", getName(attr),
                       spell(attr, get(attr)) + ", as compiled",
                       spell(attr, found.get(attr)));
  CCV_TRY(match("state width", stateWidth, found.stateWidth));
  CCV_TRY(match("pool type", stateType, found.stateType));

  for (Operand operand : allOperands) {
    const std::optional<Buffer> &buffer = call.buffers[operand];
    if (!buffer)
      continue;
    ArrayType::Extents fixed = getStrides(operand);
    if (std::optional<int64_t> dim = findWrongStride(*buffer, fixed))
      return match(std::string(getName(operand)) + " stride " + to_string(*dim),
                   fixed[*dim], buffer->strides[*dim]);
  }
  return Status::success();
}

static int64_t getSize(const Specialization &kernel, Dim dim) {
  if (!isSpecialized(dim))
    return dynamic;
  if (dim == Dim::Taps)
    return kernel.taps;
  if (dim == Dim::Capacity)
    return kernel.get(AttrKind::CaptureCapacity);
  return dim == Dim::One ? 1 : kernel.stateWidth;
}

ArrayType Specialization::getType(Operand operand) const {
  const OperandInfo &info = getInfo(operand);
  std::array byElements = {dataType,          weightType, ElementType::I32,
                           ElementType::Bool, stateType,  ElementType::F32,
                           deltaType};
  ArrayType type{byElements[static_cast<size_t>(info.elements)],
                 getRank(operand, isStacked)};
  for (int64_t dim = 0; dim < type.rank; ++dim)
    type.shape[dim] = getSize(*this, getDims(operand, isStacked)[dim]);
  return type;
}

ArrayType::Extents Specialization::getStrides(Operand operand) const {
  MemoryOrder order = getOrder(operand);
  if (order == MemoryOrder::Strided)
    return {dynamic, dynamic, dynamic};
  if (order == MemoryOrder::Transposed &&
      (isState(operand) || (isPerToken(operand) && isStacked)))
    return {dynamic, 1, dynamic};
  if (order == MemoryOrder::Transposed && isPerToken(operand))
    return {1, dynamic};
  if (order == MemoryOrder::Transposed && operand == Operand::Weight)
    return {1, dynamic, dynamic};

  ArrayType type = getType(operand);
  ArrayType::Extents strides = {};
  int64_t stride = 1;
  for (int64_t dim = type.rank - 1; dim >= 0; --dim) {
    strides[dim] = stride;
    int64_t size = type.shape[dim];
    stride = stride == dynamic || size <= 0 ? dynamic : stride * size;
  }
  return strides;
}
