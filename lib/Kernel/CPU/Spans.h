//===- Spans.h - Cover a range with whole tiles -----------------*- C++ -*-===//
//
// A tile has a static shape, and a range seldom holds a whole number of them.
// All of a forward kernel's loops over tiles come from here, so they treat the
// last one alike.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_CPU_SPANS_H
#define CCV_LIB_KERNEL_CPU_SPANS_H

#include "ccv/Kernel/TileEmitter.h"

namespace ccv {

/// What becomes of a last tile that the range is too short for.
enum class Tail : uint8_t {
  /// It stays in its place, since it is masked or there never is one.
  InPlace,
  /// It moves back to end with the range, and so overlaps the tile before it.
  Overlap,
};

/// Memory that a step both reads and writes, so that to run it twice on the
/// same elements would be wrong. That is a state, or an output that is the
/// residual.
struct Updates {
  /// Returns those tiles of a span, which may be none.
  llvm::function_ref<llvm::SmallVector<mlir::Value>(Span)> locate;
  /// Stores any results that the step has left waiting.
  llvm::function_ref<void()> drain;
};

/// Calls `emit` with spans of each of `widths` in turn, from `begin` to `end`.
/// An overlapping tile may reach back before `begin`. If it `updates` anything,
/// it runs before its neighbour, whose part is then put back.
void coverRange(LocBuilder &b, TileEmitter &tiles, Index begin, Index end,
                llvm::ArrayRef<int64_t> widths, Tail tail,
                llvm::function_ref<void(Span)> emit,
                const Updates &updates = {});

} // namespace ccv

#endif // CCV_LIB_KERNEL_CPU_SPANS_H
