//===- FlatState.h - A state that needs no transposing ----------*- C++ -*-===//

#ifndef CCV_LIB_CODEGEN_CPU_FLATSTATE_H
#define CCV_LIB_CODEGEN_CPU_FLATSTATE_H

#include "ccv/Codegen/TileEmitter.h"

namespace ccv {

/// Whether a tile of the state is one run of memory, a channel after another.
bool isFlat(mlir::Value tile);

/// Returns such a tile as that run.
mlir::Value viewFlat(LocBuilder &b, mlir::Value tile);

/// Returns scratch with the shape and the order of such a tile.
mlir::Value allocateFlatLike(LocBuilder &b, TileEmitter &tiles,
                             mlir::Value tile);

/// Returns one of two such tiles.
mlir::Value selectFlat(LocBuilder &b, mlir::Value condition, mlir::Value ifTrue,
                       mlir::Value ifFalse);

/// Emits `to = ` all of `from` moved down by one element, and then stores a
/// token at the end of each channel. That leaves the shuffle units to the taps.
void shiftFlat(LocBuilder &b, TileEmitter &tiles, mlir::Value from,
               mlir::Value token, mlir::Value to);

/// The same with shuffles, which are cheap for a narrow state of f32.
void mergeFlat(LocBuilder &b, mlir::Value from, mlir::Value token,
               mlir::Value to, bool streams);

} // namespace ccv

#endif // CCV_LIB_CODEGEN_CPU_FLATSTATE_H
