//===- CallCopy.h - A call on memory of its own -----------------*- C++ -*-===//

#ifndef CCV_ENGINE_TUNER_CALLCOPY_H
#define CCV_ENGINE_TUNER_CALLCOPY_H

#include "ccv/Runtime/CallChecks.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/Memory.h"

#include <vector>

namespace ccv {

/// Copies of a call's operands. They have the same strides, the same places
/// within a page, and share memory wherever the originals do.
class CallCopy {
public:
  /// `original` must have passed checkCall. It is read once, and only its
  /// inputs' elements are.
  static llvm::Expected<CallCopy> create(const Call &original);

  const Call &get() const { return call; }

  /// Undoes all that kernels have written.
  void reset();

  /// Hashes the bits of the outputs. All NaNs in `output` count as equal.
  uint64_t hashOutputs() const;

private:
  explicit CallCopy(Call call) : call(std::move(call)) {}

  llvm::Error allocate();

  Call call;
  std::vector<llvm::sys::OwningMemoryBlock> blocks;
  /// What each output held at first, with no gaps.
  PerOperand<std::string> saved;
};

} // namespace ccv

#endif // CCV_ENGINE_TUNER_CALLCOPY_H
