// RUN: split-file %s %t
// RUN: ccv-opt %t/two-dynamic.mlir --ccv-lower-dynamic-expansions | FileCheck %s --check-prefix=TWO
// RUN: ccv-opt %t/zero.mlir --ccv-lower-dynamic-expansions | FileCheck %s --check-prefix=ZERO
// RUN: ccv-opt %t/static.mlir --ccv-lower-dynamic-expansions | FileCheck %s --check-prefix=STATIC

// Upstream ignores `output_shape`, and divides the old size by the static ones. Once
// both of these fail, delete the pass, and the two special cases of `expand` in
// lib/Emit/Reshapes.cpp.
// RUN: not --crash mlir-opt %t/two-dynamic.mlir --expand-strided-metadata
// RUN: mlir-opt %t/zero.mlir --expand-strided-metadata | FileCheck %s --check-prefix=UPSTREAM
// UPSTREAM: s0 floordiv 0

//--- two-dynamic.mlir
// TWO-LABEL: func @batch_and_length
//       TWO: %[[VIEW:.*]] = memref.reinterpret_cast %arg0 to offset: [0], sizes: [%arg1, %arg2], strides: [%arg2, 1]
//  TWO-NEXT: return %[[VIEW]]
func.func @batch_and_length(%x: memref<?xf32>, %b: index, %l: index) -> memref<?x?xf32> {
  %y = memref.expand_shape %x [[0, 1]] output_shape [%b, %l] : memref<?xf32> into memref<?x?xf32>
  return %y : memref<?x?xf32>
}

//--- zero.mlir
// ZERO: memref.reinterpret_cast %arg0 to offset: [0], sizes: [%arg1, 0]
func.func @no_tokens(%x: memref<?xf32>, %b: index) -> memref<?x0xf32> {
  %y = memref.expand_shape %x [[0, 1]] output_shape [%b, 0] : memref<?xf32> into memref<?x0xf32>
  return %y : memref<?x0xf32>
}

//--- static.mlir
// Upstream gets static sizes right.
// STATIC-LABEL: func @static
//  STATIC-NEXT: memref.expand_shape
func.func @static(%x: memref<6xf32>) -> memref<2x3xf32> {
  %y = memref.expand_shape %x [[0, 1]] output_shape [2, 3] : memref<6xf32> into memref<2x3xf32>
  return %y : memref<2x3xf32>
}
