//===- Shuffles.h - Transpose a tile in registers ---------------*- C++ -*-===//
//
// A tile is either one vector for each row, or one vector with the elements of
// each column together, as in memory.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_KERNEL_SHUFFLES_H
#define CCV_LIB_KERNEL_SHUFFLES_H

#include "ccv/Emit/Index.h"

namespace ccv {

int64_t getLength(mlir::Value vector);
mlir::Value concatenate(LocBuilder &b, llvm::ArrayRef<mlir::Value> vectors);

/// Returns the `count` elements of `vector` that `getIndex` picks.
mlir::Value pick(LocBuilder &b, mlir::Value vector, int64_t count,
                 llvm::function_ref<int64_t(int64_t)> getIndex);

/// Returns `count` elements of `vector`, from `first` on.
mlir::Value cut(LocBuilder &b, mlir::Value vector, int64_t first,
                int64_t count);

/// Returns a whole tile of memory, of one or two dimensions, as a vector.
mlir::Value readTile(LocBuilder &b, mlir::Value tile);
llvm::SmallVector<mlir::Value> getRows(LocBuilder &b, mlir::Value vector);
/// A single row is broadcast.
mlir::Value joinRows(LocBuilder &b, llvm::ArrayRef<mlir::Value> rows,
                     mlir::VectorType type);
void writeRows(LocBuilder &b, llvm::ArrayRef<mlir::Value> rows,
               mlir::Value tile);

/// Splits each vector of i32 into its low and its high halves, as i16.
llvm::SmallVector<mlir::Value> splitPairs(LocBuilder &b,
                                          llvm::ArrayRef<mlir::Value> words);
llvm::SmallVector<mlir::Value> joinPairs(LocBuilder &b,
                                         llvm::ArrayRef<mlir::Value> halves);

/// Transposes with shuffles that stay inside the 128-bit halves of a register.
/// AVX2 has few others, and LLVM does not find these by itself.
///
/// It works on `rows` registers. In the form of columns, half h of register i
/// holds piece h * rows + i of the memory, which is cut into 128-bit pieces.
class InLaneTransposer {
public:
  static constexpr int64_t laneBits = 128;
  using Registers = llvm::SmallVector<mlir::Value>;

  InLaneTransposer(LocBuilder &b, int64_t elementBits)
      : b(b), perLane(laneBits / elementBits) {}

  Registers toRows(Registers columns) const;
  Registers toColumns(Registers rows) const;

private:
  using IndexFn = llvm::function_ref<int64_t(int64_t)>;

  mlir::Value shuffle(mlir::Value first, mlir::Value second,
                      IndexFn getIndex) const;
  mlir::Value blend(llvm::ArrayRef<mlir::Value> sources,
                    IndexFn getSource) const;
  Registers zip(Registers registers, int64_t factor) const;
  Registers unzip(Registers registers, int64_t factor) const;

  LocBuilder &b;
  int64_t perLane;
};

} // namespace ccv

#endif // CCV_LIB_KERNEL_SHUFFLES_H
