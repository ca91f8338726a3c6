//===- CBoundary.cpp - Between the C structs and C++ ----------------------===//

#include "ccv/Runtime/CBoundary.h"
#include "ccv/Contract/Constraints.h"
#include "ccv/Runtime/CFields.h"

#include <algorithm>
#include <cstring>

using namespace ccv;
using std::to_string;

Status ccv::checkPointer(const char *name, const void *pointer) {
  if (pointer)
    return Status::success();
  return violation("argument", name, "a pointer", "NULL");
}

Status ccv::readStruct(const char *name, const void *from, size_t firstSize,
                       void *to, size_t size) {
  // Any larger size is garbage, and reading that far could fault.
  constexpr size_t maxSize = 8192;
  CCV_TRY(checkPointer(name, from));
  size_t given = *static_cast<const size_t *>(from);
  if (given < firstSize || given > maxSize)
    return violation("argument", name, "the size of its struct in `size`",
                     to_string(given));
  const auto *bytes = static_cast<const char *>(from);
  if (std::any_of(bytes + std::min(size, given), bytes + given,
                  [](char byte) { return byte != 0; }))
    return violation("argument", name, "only fields that this version has",
                     "a newer one that is set");
  std::memcpy(to, from, std::min(size, given));
  return Status::success();
}

static Status readArray(const CcvArray &array, Operand operand, Call &call) {
  constexpr std::array types = {ElementType::F32, ElementType::F16,
                                ElementType::BF16, ElementType::I32,
                                ElementType::Bool};
  if (array.type < CcvF32 || array.type > CcvBool)
    return violation("argument", getName(operand), "a CcvType",
                     to_string(array.type), Status::Kind::InvalidType);
  if (array.reserved != 0)
    return violation("argument", getName(operand), "0 in `reserved`",
                     to_string(array.reserved));

  Buffer &buffer = call.buffers[operand].emplace();
  buffer.type.elementType = types[array.type - CcvF32];
  buffer.type.rank = std::max<int64_t>(array.rank, ArrayType::unranked);
  buffer.data = array.data;
  std::copy_n(array.shape, ArrayType::maxRank, buffer.type.shape.begin());
  std::copy_n(array.strides, ArrayType::maxRank, buffer.strides.begin());
  return Status::success();
}

static Status readOpKind(const CcvCall &from, OpKind &kind) {
  if (from.op == CcvOpOfOperands)
    kind = inferOpKind([&](Operand operand) {
      return operand != Operand::Captured &&
             (from.*getCField(operand)).type != CcvAbsent;
    });
  else if (from.op > 0 && from.op <= static_cast<int64_t>(opNames.size()))
    kind = static_cast<OpKind>(from.op - CcvVarlenCausalConv);
  else
    return violation("argument", "op", "a CcvOp", to_string(from.op));
  return Status::success();
}

static void readAttributes(const CcvCall &from, Attributes &attributes) {
  // A caller that knows nothing of a field leaves it 0.
#define CCV_ATTRIBUTE(Id, name, field, cField, ...)                            \
  if (from.cField)                                                             \
    attributes.field = from.cField;
#include "ccv/Contract/Attributes.def"
  // For these two, 0 is a value like any other.
  attributes.dilation = from.dilation;
  attributes.padSlot = from.hasPadSlot ? from.padSlot : -1;
}

Status Request::read(const CcvCall *given) {
  // Only another version's struct needs a copy.
  std::optional<CcvCall> resized;
  if (!given || given->size != sizeof(CcvCall))
    CCV_TRY(readStruct("call", given, firstCallSize, &resized.emplace(),
                       sizeof(CcvCall)));
  const CcvCall &from = resized ? *resized : *given;
  CCV_TRY(readExecutor(from, executor));
  readAttributes(from, call.attributes);
  CCV_TRY(readOpKind(from, call.kind));
  // These two share a field.
  Operand shadowed = takes(call.kind, Operand::Captured) ? Operand::StateUpdate
                                                         : Operand::Captured;
  OperandSet present = OperandSet::where([&](Operand operand) {
    const CcvArray &array = from.*getCField(operand);
    return (array.type != CcvAbsent || array.data) && operand != shadowed;
  });
  for (Operand operand : present)
    CCV_TRY(readArray(from.*getCField(operand), operand, call));
  return Status::success();
}

CcvStatus ccv::report(CcvStatus status, const char *text, char *message) {
  if (message) {
    size_t length = strnlen(text, sizeof(CcvMessage) - 1);
    *std::copy_n(text, length, message) = '\0';
  }
  return status;
}

CcvStatus ccv::report(const Status &status, char *message) {
  constexpr std::array codes = {CcvSuccess, CcvInvalidValue, CcvInvalidType,
                                CcvUnavailable, CcvFailure};
  return report(codes[static_cast<size_t>(status.getKind())],
                status.getMessage().c_str(), message);
}
