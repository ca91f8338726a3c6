//===- Call.h - An op and the memory of its operands ------------*- C++ -*-===//

#ifndef CCV_CONTRACT_CALL_H
#define CCV_CONTRACT_CALL_H

#include "ccv/Contract/Attributes.h"
#include "ccv/Contract/Buffer.h"
#include "ccv/Contract/Operands.h"

namespace ccv {

/// The two kinds of call that a kernel is tuned for. A call is a decode step if
/// its sequences average at most `maxDecodeLength` tokens, which leaves room
/// for the drafts of speculation.
enum class Phase : uint8_t { Decode, Prefill };
inline constexpr int64_t maxDecodeLength = 8;

struct Call {
  OpKind kind = OpKind::Varlen;
  Attributes attributes;
  PerOperand<Buffer> buffers;

  // These hold for a call that has passed checkTypes.
  bool isStacked() const {
    return buffers[Operand::Input] && buffers[Operand::Input]->type.rank == 3;
  }
  /// N, which is 0 for a commit.
  int64_t getNumTokens() const {
    if (isStacked())
      return getSize(Operand::Input, 0) * getSize(Operand::Input, 1);
    return buffers[Operand::Input] ? getSize(Operand::Input, 0) : 0;
  }
  int64_t getNumSequences() const {
    if (buffers[Operand::Offsets])
      return getSize(Operand::Offsets, 0) - 1;
    if (isStacked())
      return getSize(Operand::Input, 0);
    if (buffers[Operand::Input])
      return getNumTokens() / attributes.tokensPerSequence;
    return getSize(Operand::Slots, 0);
  }
  Phase getPhase() const {
    return getNumTokens() <= maxDecodeLength * getNumSequences()
               ? Phase::Decode
               : Phase::Prefill;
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

} // namespace ccv

#endif // CCV_CONTRACT_CALL_H
