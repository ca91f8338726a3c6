//===- FlatState.h - A state that needs no transposing ----------*- C++ -*-===//

#ifndef CCV_LIB_KERNEL_CPU_FLATSTATE_H
#define CCV_LIB_KERNEL_CPU_FLATSTATE_H

#include "ccv/Kernel/TileEmitter.h"

namespace ccv {

/// Whether a tile of the state is one run of memory, a channel after another.
bool isFlat(mlir::Value tile);

/// Returns such a tile as that run.
mlir::Value viewFlat(LocBuilder &b, mlir::Value tile);

/// Returns such a tile, seen `distance` elements further on, which is under W.
/// So each channel starts at that sample, and ends in junk. If it `isLast`, an
/// i1, nothing follows it in memory, and the view is of a copy.
mlir::Value slideFlat(LocBuilder &b, TileEmitter &tiles, mlir::Value tile,
                      Index distance, mlir::Value isLast);

/// Emits `to = ` all of `from` moved down by one element, and then stores a
/// token at sample `count` - 1 of each channel. Any later samples are those of
/// `kept`. That leaves the shuffle units to the taps.
void shiftFlat(LocBuilder &b, mlir::Value from, mlir::Value token,
               int64_t count, mlir::Value kept, mlir::Value to);

/// The same with shuffles, which are cheap for a narrow state of f32.
void mergeFlat(LocBuilder &b, mlir::Value from, mlir::Value token,
               mlir::Value to, bool streams);

} // namespace ccv

#endif // CCV_LIB_KERNEL_CPU_FLATSTATE_H
