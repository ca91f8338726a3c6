//===- KernelArguments.h - A kernel's parameters ----------------*- C++ -*-===//

#ifndef CCV_RUNTIME_KERNELARGUMENTS_H
#define CCV_RUNTIME_KERNELARGUMENTS_H

#include "ccv/Runtime/Call.h"

namespace ccv {

/// The buffers of a call that are present, in order, as MLIR passes memrefs:
/// two pointers, an offset, the sizes and the strides, each in a 64-bit word.
class KernelArguments {
public:
  explicit KernelArguments(const Call &call) {
    for (Operand operand : allOperands) {
      const std::optional<Buffer> &buffer = call.buffers[operand];
      if (!buffer)
        continue;
      // A kernel with neither offsets nor slots takes B from its pool.
      bool isCut =
          operand == Operand::StatePool && !call.buffers[Operand::Slots];
      append(*buffer, isCut ? call.getNumSequences() : buffer->type.shape[0]);
    }
  }

  int64_t *data() { return words.data(); }
  size_t size() const { return count; }

  static constexpr size_t maxWords =
      allOperands.size() * (3 + (2 * ArrayType::maxRank));

private:
  void append(const Buffer &buffer, int64_t firstSize) {
    words[count++] = reinterpret_cast<intptr_t>(buffer.data);
    words[count++] = reinterpret_cast<intptr_t>(buffer.data);
    words[count++] = 0;
    words[count++] = firstSize;
    for (int64_t dim = 1; dim < buffer.type.rank; ++dim)
      words[count++] = buffer.type.shape[dim];
    for (int64_t dim = 0; dim < buffer.type.rank; ++dim)
      words[count++] = buffer.strides[dim];
  }

  std::array<int64_t, maxWords> words;
  size_t count = 0;
};

} // namespace ccv

#endif // CCV_RUNTIME_KERNELARGUMENTS_H
