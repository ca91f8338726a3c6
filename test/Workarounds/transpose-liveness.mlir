// RUN: split-file %s %t
// RUN: ccv-opt %t/unfreed.mlir --ccv-bufferize | FileCheck %s

// Upstream does not know that `memref.transpose` is a view, and frees its source while it
// is in use. Once this fails, delete `TransposeFlow` in FoldTransposes.cpp.
// RUN: mlir-opt %t/freed.mlir --optimize-allocation-liveness | FileCheck %s --check-prefix=UPSTREAM

//--- unfreed.mlir
!view = memref<4x2xf32, strided<[1, 4]>>
func.func private @use(!view)

// The pass takes only a module that has a tensor.
//      CHECK: call @use
// CHECK-NEXT: memref.dealloc
func.func @unfreed(%unused: tensor<f32>) {
  %buffer = memref.alloc() : memref<2x4xf32>
  %view = memref.transpose %buffer (i, j) -> (j, i) : memref<2x4xf32> to !view
  call @use(%view) : (!view) -> ()
  return
}

//--- freed.mlir
!view = memref<4x2xf32, strided<[1, 4]>>
func.func private @use(!view)

//      UPSTREAM: memref.dealloc
// UPSTREAM-NEXT: call @use
func.func @freed() {
  %buffer = memref.alloc() : memref<2x4xf32>
  %view = memref.transpose %buffer (i, j) -> (j, i) : memref<2x4xf32> to !view
  call @use(%view) : (!view) -> ()
  memref.dealloc %buffer : memref<2x4xf32>
  return
}
