// RUN: ccv-opt %s --pass-pipeline='builtin.module(func.func(ccv-vectorize-tiles))' \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s

!rows = memref<2x4xf32, strided<[?, 1]>>

// The transfers need no masks, and the destination is not read.
// CHECK-LABEL: func @tile
//       CHECK: %[[TILE:.*]] = vector.transfer_read %arg0{{.*}} {in_bounds = [true, true]} {{.*}} vector<2x4xf32>
//  CHECK-NEXT: vector.transfer_write %[[TILE]], %arg1{{.*}} {in_bounds = [true, true]}
//  CHECK-NEXT: return
func.func @tile(%from: !rows, %to: !rows) attributes {ccv.kernel} {
  linalg.copy ins(%from : !rows) outs(%to : !rows)
  return
}

// Elsewhere a linalg op may be of any size.
// CHECK-LABEL: func @not_a_kernel
//  CHECK-NEXT: linalg.copy
func.func @not_a_kernel(%from: !rows, %to: !rows) {
  linalg.copy ins(%from : !rows) outs(%to : !rows)
  return
}

// -----

func.func @dynamic(%from: memref<?xf32>, %to: memref<?xf32>) attributes {ccv.kernel} {
  // expected-error @below {{cannot be vectorized}}
  linalg.copy ins(%from : memref<?xf32>) outs(%to : memref<?xf32>)
  return
}
