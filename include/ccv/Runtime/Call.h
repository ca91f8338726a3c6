//===- Call.h - One call of the operator ------------------------*- C++ -*-===//

#ifndef CCV_RUNTIME_CALL_H
#define CCV_RUNTIME_CALL_H

#include "ccv/Contract/Attributes.h"
#include "ccv/Contract/Operands.h"
#include "ccv/Contract/Status.h"
#include "ccv/Runtime/Buffer.h"

#include <vector>

namespace ccv {

struct Call {
  OpKind kind = OpKind::Varlen;
  Attributes attributes;
  PerOperand<Buffer> buffers;

  // These hold for a call that has passed checkTypes.
  /// N, which is 0 for a commit.
  int64_t getNumTokens() const {
    return buffers[Operand::Input] ? getSize(Operand::Input, 0) : 0;
  }
  int64_t getNumSequences() const {
    if (buffers[Operand::Offsets])
      return getSize(Operand::Offsets, 0) - 1;
    if (buffers[Operand::Input])
      return getNumTokens() / attributes.tokensPerSequence;
    return getSize(Operand::Slots, 0);
  }
  int64_t getNumChannels() const { return getSize(getOldState(kind), 1); }
  /// W, which is P without a pool.
  int64_t getStateWidth() const { return getSize(getOldState(kind), 2); }
  /// Tells whether the call has an operand.
  auto getPresence() const {
    return [this](Operand operand) { return buffers[operand].has_value(); };
  }
  int64_t getSize(Operand operand, int64_t dim) const {
    return buffers[operand]->type.shape[dim];
  }
};

/// Checks the C constraints and the limits, which is all that compiling needs.
Status checkTypes(const Call &call);

/// Checks the addresses, and that no output overlaps an operand. The operands
/// may be any, but have ranks up to 3 and no negative size.
Status checkAddresses(const Call &call);

/// Checks all that can be checked without reading a buffer, which is both.
Status checkCall(const Call &call);

/// Checks R1 to R7. The call must have passed checkCall, and be in host memory.
Status checkRules(const Call &call);

/// Returns the slots of the pool that a call writes, if it passes those checks.
std::vector<int32_t> listWrittenSlots(const Call &call);

} // namespace ccv

#endif // CCV_RUNTIME_CALL_H
