// REQUIRES: x86-target
// RUN: ccv-opt %s --ccv-cpu-tile-contractions=cpu=x86-64-v3 | FileCheck %s
// RUN: ccv-opt %s --ccv-cpu-pipeline=cpu=x86-64-v3 | grep -q 'llvm.fmul.*vector<16xf32>'

// CHECK-LABEL: @wide
// CHECK: scf.forall (%{{.*}}) in (4)
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : memref<4x16xf32>)
// CHECK-NOT: linalg.matmul
func.func @wide(%a: memref<128x32xf32>, %b: memref<32x1024xf32>, %c: memref<128x1024xf32>) {
  linalg.matmul ins(%a, %b : memref<128x32xf32>, memref<32x1024xf32>) outs(%c : memref<128x1024xf32>)
  return
}

// CHECK-LABEL: @narrower_than_a_tile
// CHECK-NEXT: linalg.matmul
func.func @narrower_than_a_tile(%a: memref<8x8xf32>, %c: memref<8x8xf32>) {
  linalg.matmul ins(%a, %a : memref<8x8xf32>, memref<8x8xf32>) outs(%c : memref<8x8xf32>)
  return
}
