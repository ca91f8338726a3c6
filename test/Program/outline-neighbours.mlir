// RUN: ccv-opt %s --ccv-cuda-outline-neighbours --canonicalize --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

// A thread takes one row, and sums it in order. The last block has threads to spare.
//       CHECK: gpu.module @ccv_neighbour
//       CHECK:   gpu.func @ccv_kernel(%[[X:.*]]: memref<300x5xf32>, %[[SUMS:.*]]: memref<300xf32>) kernel
//       CHECK:     %[[HAS_ROW:.*]] = arith.cmpi slt, %[[ROW:.*]], %c300
//  CHECK-NEXT:     scf.if %[[HAS_ROW]]
//  CHECK-NEXT:       scf.for %[[COLUMN:.*]] = %c0 to %c5
//  CHECK-NEXT:         memref.load %[[X]][%[[ROW]], %[[COLUMN]]]
//       CHECK:         memref.store %{{.*}}, %[[SUMS]][%[[ROW]]]
// CHECK-LABEL: func.func @row_sums
//       CHECK:   gpu.launch_func @ccv_neighbour::@ccv_kernel blocks in (%c2, %c1, %c1) threads in (%c256, %c1, %c1)
//  CHECK-NEXT:   return
func.func @row_sums(%x: memref<300x5xf32>, %sums: memref<300xf32>) {
  linalg.reduce { arith.addf } ins(%x : memref<300x5xf32>) outs(%sums : memref<300xf32>)
      dimensions = [1] {ccv.kernel}
  return
}

// Without the mark, the op is the host's.
// CHECK-LABEL: func.func @unmarked
//  CHECK-NEXT:   linalg.fill
func.func @unmarked(%x: f32, %to: memref<4xf32>) {
  linalg.fill ins(%x : f32) outs(%to : memref<4xf32>)
  return
}

// -----

// The sine would need libdevice, and so the CUDA Toolkit.
func.func @sine(%x: memref<4xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : memref<4xf32>) attrs = {ccv.kernel} {
  ^bb0(%angle: f32):
    // expected-error @below {{has no lowering for the GPU}}
    %sine = math.sin %angle : f32
    linalg.yield %sine : f32
  }
  return
}
