//===- CallCopy.h - A call's operands in other memory -----------*- C++ -*-===//

#ifndef CCV_ENGINE_CALLCOPY_H
#define CCV_ENGINE_CALLCOPY_H

#include "ccv/Engine/Device.h"

namespace ccv {

/// Memory for a call's operands. They have the same strides and the same
/// misalignment, and share memory wherever the originals do. The others have an
/// allocation each, so that a memory checker sees an access past an end.
class CallCopy {
public:
  /// `original` must have passed checkCall. Nothing is copied yet.
  static llvm::Expected<CallCopy> allocate(const Call &original,
                                           Device &device);
  /// Copies all the operands too. `original` is on the host or on `device`.
  static llvm::Expected<CallCopy> create(const Call &original, Device &device);

  const Call &get() const { return call; }

private:
  explicit CallCopy(Call call) : call(std::move(call)) {}

  Call call;
  std::vector<std::shared_ptr<char>> blocks;
};

/// Copies some operands between a call and a copy of it, or between two copies.
/// Each is on the host or on `device`. A GPU copies the gaps in an operand too.
llvm::Error copyOperands(const Call &from, const Call &to, OperandSet operands,
                         Device &device);

inline constexpr OperandSet outputOperands = OperandSet::where(isOutput);

// These two are for a call on the host.

/// Fills the outputs that are not read, to show an element that is not written.
void fillOutputs(const Call &call);
/// Hashes the bits of the outputs. All NaNs in `output` count as equal.
uint64_t hashOutputs(const Call &call);

} // namespace ccv

#endif // CCV_ENGINE_CALLCOPY_H
