//===- Storage.h - Elements as kernels load and store them ------*- C++ -*-===//
//
// 16-bit floats appear as i16: LLVM would move them through f32, which is slow
// and changes the bits of a NaN. An i1 appears as i8, since a vector of i1 has
// no byte for each.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_KERNEL_STORAGE_H
#define CCV_KERNEL_STORAGE_H

#include "ccv/Emit/Index.h"

namespace ccv {

inline constexpr int64_t cacheLineBytes = 64;

mlir::Type getStorageType(mlir::Type elementType);

/// Passes null and scalars through.
mlir::Value viewAsStorage(LocBuilder &b, mlir::Value array);

/// Permutes a rank-3 memref whose last two sizes are `inner`, and views it as
/// storage. They are made static first where that makes the strides static.
mlir::Value viewPermuted(LocBuilder &b, mlir::Value array,
                         llvm::ArrayRef<int64_t> inner,
                         llvm::ArrayRef<unsigned> permutation);

/// Returns stack scratch from the start of `block`. Where it is only ever
/// indexed by constants, LLVM keeps it in registers.
mlir::Value allocateScratch(LocBuilder &b, mlir::Block *block,
                            llvm::ArrayRef<int64_t> shape,
                            mlir::Type elementType);

/// Emits `to = body(inputs...)` as a linalg op. The inputs are scalars, or
/// tiles of storage with the shape of `to`.
void applyToTile(LocBuilder &b, mlir::Block &body, mlir::ValueRange inputs,
                 mlir::Value to);

/// Views a column as a tile of `count` channels.
mlir::Value viewRepeated(LocBuilder &b, mlir::Value column, int64_t count);
/// Whether all channels of a tile are one element of memory.
bool isSameForAllChannels(mlir::Value tile);

/// Returns the address of a memref's first element.
Index getAddress(LocBuilder &b, mlir::Value view);

} // namespace ccv

#endif // CCV_KERNEL_STORAGE_H
