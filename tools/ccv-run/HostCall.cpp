//===- HostCall.cpp - A case's operands in memory -------------------------===//

#include "HostCall.h"

#include "ccv/Contract/Constraints.h"
#include "llvm/ADT/Sequence.h"

#include <cstring>

using namespace ccv;
using namespace llvm;

Expected<HostCall> HostCall::create(const FixtureCase &fixture) {
  PerOperand<ArrayType> types;
  for (Operand operand : allOperands)
    if (const std::optional<FixtureTensor> &tensor = fixture.tensors[operand])
      types[operand] = ArrayType::get(tensor->elementType, tensor->shape);
  if (Status status = checkSignature(fixture.attributes, types);
      status.failed())
    return createStringError(status.getMessage());

  HostCall call{fixture.attributes};
  for (Operand operand : allOperands) {
    const std::optional<FixtureTensor> &tensor = fixture.tensors[operand];
    if (!tensor)
      continue;
    Expected<HostArray> array =
        HostArray::allocate(tensor->elementType, tensor->shape);
    if (!array)
      return array.takeError();
    if (!isOutput(operand))
      for (int64_t index : seq(array->getNumElements()))
        array->set(index, tensor->data(index));
    call.arrays[operand] = std::move(*array);
  }
  return call;
}

Call HostCall::getCall(bool inPlace) {
  Call call{attributes};
  for (Operand operand : allOperands)
    if (const std::optional<HostArray> &array = arrays[operand])
      call.buffers[operand] = array->getBuffer();
  if (inPlace) {
    const HostArray &initial = (*this)[Operand::InitialState];
    std::memcpy((*this)[Operand::FinalState].getData(), initial.getData(),
                initial.getNumBytes());
    call.buffers[Operand::InitialState] = call.buffers[Operand::FinalState];
  }
  return call;
}
