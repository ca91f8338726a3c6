//===- Tiles.h - Slices of tensors and memrefs ------------------*- C++ -*-===//
//
// An "array" is a tensor or a memref. A function that writes one returns the
// value to use from then on: the new tensor, or the same memref.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_EMIT_TILES_H
#define CCV_EMIT_TILES_H

#include "ccv/Emit/Index.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"

namespace ccv {

/// What a slice takes from one dimension.
struct Span {
  /// Takes one index, and drops the dimension.
  /*implicit*/ Span(Index index) : begin(index), size(1), isDropped(true) {}
  /// Takes `size` indices, `step` apart.
  Span(Index begin, Index size, Index step = 1)
      : begin(begin), size(size), step(step) {}

  Index begin;
  Index size;
  Index step = 1;
  bool isDropped = false;
};

Index getSize(LocBuilder &b, mlir::Value array, int64_t dim);

mlir::Value loadElement(LocBuilder &b, mlir::Value array,
                        llvm::ArrayRef<Index> position);

mlir::Value storeElement(LocBuilder &b, mlir::Value element, mlir::Value array,
                         Index position);

mlir::Value getSlice(LocBuilder &b, mlir::Value array,
                     llvm::ArrayRef<Span> spans);

/// Has `write` replace the contents of one slice of `array`.
mlir::Value updateSlice(LocBuilder &b, mlir::Value array,
                        llvm::ArrayRef<Span> spans,
                        llvm::function_ref<mlir::Value(mlir::Value)> write);

mlir::Value buildCopy(LocBuilder &b, mlir::Value from, mlir::Value to);
mlir::Value buildTranspose(LocBuilder &b, mlir::Value from, mlir::Value to);
mlir::Value buildZeroFill(LocBuilder &b, mlir::Value to);

/// Emits a `linalg.generic`. `body` is given the inputs' elements and then the
/// old output, and builds with `b`. A loop that the output's map lacks is a
/// reduction.
mlir::Value
buildGeneric(LocBuilder &b, mlir::ValueRange inputs, mlir::Value output,
             llvm::ArrayRef<mlir::AffineMap> maps,
             llvm::function_ref<mlir::Value(mlir::ValueRange)> body);

/// Hands out arrays that are needed for a while.
class Temporaries {
public:
  Temporaries(LocBuilder &b, bool areTensors) : b(b), areTensors(areTensors) {}
  mlir::Value allocate(llvm::ArrayRef<Index> sizes, mlir::Type elementType);
  /// Frees them all, at the insertion point.
  void release();

private:
  LocBuilder &b;
  bool areTensors;
  llvm::SmallVector<mlir::Value> buffers;
};

/// Returns `count` sums of `numTerms` terms each, as i32, from one linalg op.
mlir::Value buildSums(LocBuilder &b, Temporaries &temporaries, Index count,
                      Index numTerms,
                      llvm::function_ref<Index(Index sum, Index term)> getTerm);

/// Returns what `op`, which has one destination, has written.
mlir::Value getWrittenArray(mlir::Operation *op);

} // namespace ccv

#endif // CCV_EMIT_TILES_H
