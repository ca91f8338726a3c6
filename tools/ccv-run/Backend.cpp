//===- Backend.cpp - A target that cases run on ---------------------------===//

#include "Backend.h"

using namespace ccv;

llvm::MutableArrayRef<char> ccv::getBytes(const Call &call, Operand operand) {
  const std::optional<Buffer> &buffer = call.buffers[operand];
  if (!buffer || buffer->isEmpty())
    return {};
  size_t count = 1;
  for (int64_t dim = 0; dim < buffer->type.rank; ++dim)
    count += (buffer->type.shape[dim] - 1) * buffer->strides[dim];
  return {static_cast<char *>(buffer->data),
          count * getByteWidth(buffer->type.elementType)};
}

bool ccv::isInPlace(const Call &call) {
  return call.kind != OpKind::Grad &&
         call.buffers[getOldState(call.kind)]->data ==
             call.buffers[getNewState(call.kind)]->data;
}

CopySizes::CopySizes(const Call &call) {
  Operand state = getOldState(call.kind);
  auto getRowBytes = [&](Operand operand) -> size_t {
    return call.getNumChannels() *
           getByteWidth(call.buffers[operand]->type.elementType);
  };
  // An input may be broadcast, and a padded batch larger than its pool.
  tokens = std::min(call.getNumTokens() * getRowBytes(getTokens(call.kind)),
                    getBytes(call, Operand::Input).size());
  states = std::min(call.getNumSequences() * call.getStateWidth() *
                        getRowBytes(state),
                    getBytes(call, state).size());
  if (call.kind == OpKind::Grad) {
    destination = Operand::InputGrad;
    tokens = call.buffers[destination] ? tokens : 0;
    states = 0;
  }
}
