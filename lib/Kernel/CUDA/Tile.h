//===- Tile.h - Which tokens of a tile have work ----------------*- C++ -*-===//
//
// A tile is a run of the input's rows, whatever sequences they belong to. So a
// thread can load them before it knows the offsets.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_CUDA_TILE_H
#define CCV_LIB_KERNEL_CUDA_TILE_H

#include "ccv/Emit/Batch.h"

namespace ccv {

struct Tile {
  /// Its first row, and how many it has, which is at least 1.
  Index begin, length;
};

/// Each is an i32 with a bit for each row of a tile.
struct TileWork {
  /// An i1: whether any has a bit set.
  mlir::Value hasAny(LocBuilder &b) const;

  /// The rows that are past the head of their sequence.
  mlir::Value computed;
  /// The rows of padding, and those past the last sequence.
  mlir::Value zeroed;
  /// The rows of a sequence that breaks R4, R7 or R9.
  mlir::Value broken;
};

/// Returns an i1: whether one of those masks has the bit for `row`.
mlir::Value hasRow(LocBuilder &b, mlir::Value mask, Index row);

/// Returns an i32 with each lane's i1. The whole warp must get here.
mlir::Value buildBallot(LocBuilder &b, mlir::Value vote);

/// Has each `lane` of a warp look up one row, and shares what they find. The
/// whole warp must get here.
TileWork findTileWork(LocBuilder &b, const Batch &batch, Tile tile, Index lane,
                      int64_t headLength, Index sequencesPerToken);

} // namespace ccv

#endif // CCV_LIB_KERNEL_CUDA_TILE_H
