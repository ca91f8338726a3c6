// RUN: mlir-opt %s --convert-to-llvm -o %t
// RUN: ccv-opt %t --ccv-allow-negative-strides | FileCheck %s --implicit-check-not=nuw

// Upstream promises that an index times -4 does not wrap as unsigned, which makes
// the address of every row but the first poison. Once this fails, delete the pass.
// RUN: FileCheck %s --input-file=%t --check-prefix=UPSTREAM
// UPSTREAM: %[[STRIDE:.*]] = llvm.mlir.constant(-4 : index)
// UPSTREAM: llvm.mul %{{.*}}, %[[STRIDE]] overflow<nsw, nuw>
// UPSTREAM: llvm.getelementptr inbounds|nuw

!reversed = memref<4x4xf32, strided<[-4, 1], offset: 12>>

// The other flags are true, and stay.
// CHECK-LABEL: func @load
//       CHECK: llvm.mul {{.*}} overflow<nsw>
//       CHECK: llvm.add {{.*}} overflow<nsw>
//       CHECK: llvm.getelementptr inbounds %
func.func @load(%rows: !reversed, %i: index) -> f32 {
  %x = memref.load %rows[%i, %i] : !reversed
  return %x : f32
}
