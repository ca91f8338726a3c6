//===- KernelArguments.h - A kernel's parameters ----------------*- C++ -*-===//

#ifndef CCV_RUNTIME_KERNELARGUMENTS_H
#define CCV_RUNTIME_KERNELARGUMENTS_H

#include "ccv/Runtime/CallChecks.h"

#include <algorithm>

namespace ccv {

/// The buffers of a call that are present, in order, as MLIR passes memrefs:
/// two pointers, an offset, the sizes and the strides, each in a 64-bit word.
class KernelArguments {
public:
  explicit KernelArguments(const Call &call) {
    int64_t *end = words.data();
    for (Operand operand : call.buffers.getPresent()) {
      const Buffer &buffer = *call.buffers[operand];
      // A kernel with no offsets, slots or snapshots takes B from its pool.
      bool isCut = operand == Operand::StatePool &&
                   !call.buffers[Operand::Slots] &&
                   !call.buffers[Operand::SnapshotSlots];
      end = append(end, buffer,
                   isCut ? call.getNumSequences() : buffer.type.shape[0]);
    }
    count = end - words.data();
  }

  int64_t *data() { return words.data(); }
  size_t size() const { return count; }

  static constexpr size_t maxWords =
      allOperands.size() * (3 + (2 * ArrayType::maxRank));

private:
  /// Returns the new end.
  static int64_t *append(int64_t *end, const Buffer &buffer,
                         int64_t firstSize) {
    end[0] = end[1] = reinterpret_cast<intptr_t>(buffer.data);
    end[2] = 0;
    // To copy all sizes is quicker, and what follows overwrites the excess.
    int64_t *sizes = end + 3;
    int64_t *strides = sizes + buffer.type.rank;
    std::copy_n(buffer.type.shape.begin(), ArrayType::maxRank, sizes);
    std::copy_n(buffer.strides.begin(), ArrayType::maxRank, strides);
    sizes[0] = firstSize;
    return strides + buffer.type.rank;
  }

  std::array<int64_t, maxWords> words;
  size_t count = 0;
};

} // namespace ccv

#endif // CCV_RUNTIME_KERNELARGUMENTS_H
