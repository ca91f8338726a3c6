//===- HostCall.cpp - A case's operands in memory -------------------------===//

#include "HostCall.h"

#include "ccv/Contract/Constraints.h"
#include "ccv/Contract/GradientScratch.h"
#include "llvm/ADT/Sequence.h"

using namespace ccv;
using namespace llvm;

static Expected<HostArray> materialize(const FixtureTensor &tensor) {
  Expected<HostArray> array =
      HostArray::allocate(tensor.elementType, tensor.shape, tensor.placing);
  if (array && tensor.data)
    for (int64_t index : seq(array->getNumElements()))
      array->set(index, tensor.data(index));
  return array;
}

static Error addScratch(HostCall &host) {
  Call call = host.getCall(/*inPlace=*/false);
  int64_t taps = call.getSize(Operand::Weight, 2);
  if (!needsScratch(taps, call.getPresence()))
    return Error::success();
  int64_t count = countScratch(call.getNumTokens(), call.getNumSequences(),
                               call.getNumChannels(), taps);
  return HostArray::allocate(ElementType::F32, count)
      .moveInto(host.arrays[Operand::Scratch]);
}

Expected<HostCall> HostCall::create(const FixtureCase &fixture) {
  PerOperand<ArrayType> types;
  for (Operand operand : allOperands)
    if (const std::optional<FixtureTensor> &tensor = fixture.tensors[operand])
      types[operand] = ArrayType::get(tensor->elementType, tensor->shape);
  if (Status status = checkConstraints(fixture.kind, fixture.attributes, types);
      status.failed())
    return createStringError(status.getMessage());

  HostCall call{fixture.kind, fixture.attributes};
  for (Operand operand : allOperands)
    if (const std::optional<FixtureTensor> &tensor = fixture.tensors[operand])
      if (Error error = materialize(*tensor).moveInto(call.arrays[operand]))
        return error;
  if (const auto &pool = fixture.tensors[Operand::StatePool])
    if (Error error = materialize(*pool).moveInto(call.oldPool))
      return error;
  if (call.kind == OpKind::Grad)
    if (Error error = addScratch(call))
      return error;
  return call;
}

Call HostCall::getCall(bool inPlace) {
  Call call{kind, attributes};
  for (Operand operand : allOperands)
    if (const std::optional<HostArray> &array = arrays[operand])
      call.buffers[operand] = array->getBuffer();
  for (Operand output : allOperands)
    if (std::optional<Operand> source = getInPlaceSource(output);
        inPlace && source && arrays[*source] && arrays[output]) {
      arrays[output]->assign(*arrays[*source]);
      call.buffers[*source] = call.buffers[output];
    }
  return call;
}
