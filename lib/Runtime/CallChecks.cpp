//===- CallChecks.cpp - What a call must pass -----------------------------===//

#include "ccv/Runtime/CallChecks.h"

#include "ccv/Contract/Constraints.h"
#include "ccv/Contract/GradientScratch.h"
#include "ccv/Runtime/Overlap.h"

using namespace ccv;
using std::to_string;

/// Checks that `buffer`, which is not empty, could exist, so that its addresses
/// do not overflow.
static Status checkMemory(Operand operand, const Buffer &buffer) {
  constexpr int64_t maxReach = int64_t{1} << 54;
  if (!buffer.data)
    return violation("memory", getName(operand), "data", "a null pointer");
  // A GPU would trap, and so may the instructions that LLVM picks for a CPU.
  if ((reinterpret_cast<uintptr_t>(buffer.data) &
       (getByteWidth(buffer.type.elementType) - 1)) != 0)
    return violation("memory", getName(operand),
                     "an address that is a multiple of the element's size",
                     "another");
  for (int64_t dim = 0; dim < buffer.type.rank; ++dim) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(buffer.strides[dim], buffer.type.shape[dim],
                               &reach) ||
        reach < -maxReach || reach > maxReach)
      return violation("memory", getName(operand),
                       "strides that fit the address space",
                       to_string(buffer.strides[dim]));
  }
  return Status::success();
}

/// Whether two buffers of one shape have each element at the same address.
static bool isSameView(const Buffer &first, const Buffer &second) {
  for (int64_t dim = 0; dim < first.type.rank; ++dim)
    if (first.type.shape[dim] > 1 && first.strides[dim] != second.strides[dim])
      return false;
  return first.data == second.data;
}

/// `extents` has the operands that are not empty, which `occupied` lists.
static Status checkOverlap(const Call &call, Operand output,
                           OperandSet occupied,
                           const PerOperand<Extent> &extents) {
  const Buffer &written = *call.buffers[output];
  if (overlapsItself(written))
    return violation("memory", getName(output), "an address for each element",
                     "strides that repeat one");
  for (Operand operand : occupied) {
    if (!extents[output]->meets(*extents[operand]) ||
        (isOutput(operand) && operand >= output))
      continue;
    const Buffer &other = *call.buffers[operand];
    if (operand == getInPlaceSource(output) && isSameView(written, other))
      continue;
    if (overlap(written, other))
      return violation("memory", getName(output), "memory of its own",
                       "an overlap with " + std::string(getName(operand)));
  }
  return Status::success();
}

static Status checkTypes(const Call &call, OperandSet present) {
  if (int64_t length = call.attributes.tokensPerSequence; length < 0)
    return violation("C3", "tokens_per_sequence", "no negative number",
                     to_string(length));
  PerOperand<ArrayType> types;
  for (Operand operand : present) {
    const ArrayType &type = types[operand].emplace(call.buffers[operand]->type);
    for (int64_t dim = 0; dim < type.rank && dim < ArrayType::maxRank; ++dim)
      if (type.shape[dim] < 0)
        return violation("memory", getName(operand), "no negative size",
                         to_string(type.shape[dim]));
  }
  CCV_TRY(checkConstraints(call.kind, call.attributes, types));
  if (call.kind == OpKind::Grad && !call.buffers[Operand::Scratch] &&
      needsScratch(call.getSize(Operand::Weight, 2), call.getPresence()))
    return violation("C14", "scratch", "ccvCountScratch elements of f32",
                     "no operand");
  return Status::success();
}

static Status checkAddresses(const Call &call, OperandSet present) {
  OperandSet occupied;
  PerOperand<Extent> extents;
  for (Operand operand : present) {
    const Buffer &buffer = *call.buffers[operand];
    if (buffer.isEmpty())
      continue;
    CCV_TRY(checkMemory(operand, buffer));
    occupied.insert(operand);
    extents[operand].emplace(buffer);
  }
  for (Operand operand : occupied)
    if (isOutput(operand))
      CCV_TRY(checkOverlap(call, operand, occupied, extents));
  return Status::success();
}

Status ccv::checkTypes(const Call &call) {
  return ::checkTypes(call, call.buffers.getPresent());
}

Status ccv::checkAddresses(const Call &call) {
  return ::checkAddresses(call, call.buffers.getPresent());
}

Status ccv::checkCall(const Call &call) {
  OperandSet present = call.buffers.getPresent();
  CCV_TRY(::checkTypes(call, present));
  return ::checkAddresses(call, present);
}
