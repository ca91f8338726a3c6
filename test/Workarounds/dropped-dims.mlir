// Upstream loses its way in a view that drops a dimension and has a step. Once this
// fails, `KernelOperands::getTokens` can view a stacked batch in one step.
// RUN: ulimit -v 2000000 && not --crash mlir-opt %s --fold-memref-alias-ops

func.func @one_row(%x: memref<?x?x?xf32, strided<[?, 1, ?]>>, %b: index, %i: index) -> f32 {
  %row = memref.subview %x[%b, %i, %i] [1, 1, 8] [1, 5, 1]
      : memref<?x?x?xf32, strided<[?, 1, ?]>> to memref<1x8xf32, strided<[5, ?], offset: ?>>
  %y = memref.load %row[%i, %i] : memref<1x8xf32, strided<[5, ?], offset: ?>>
  return %y : f32
}
