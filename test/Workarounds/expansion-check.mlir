// RUN: ccv-opt %s --ccv-check-arithmetic | FileCheck %s --implicit-check-not=arith.rem

// Upstream's check ignores `output_shape`, and divides by the static sizes, even by 0.
// Once this fails, `checkSizes` in lib/Engine/Function/Checks.cpp need not skip the op.
// RUN: mlir-opt %s --generate-runtime-verification | FileCheck %s --check-prefix=UPSTREAM
//      UPSTREAM: %[[SIZE:.*]] = memref.dim %arg0
// UPSTREAM-NEXT: %[[ZERO:.*]] = arith.constant 0 : index
// UPSTREAM-NEXT: arith.remsi %[[SIZE]], %[[ZERO]]

// CHECK: cf.assert {{.*}} the new sizes do not multiply to the old one
func.func @no_tokens(%x: memref<?xf32>, %b: index) -> memref<?x0xf32> {
  %y = memref.expand_shape %x [[0, 1]] output_shape [%b, 0] : memref<?xf32> into memref<?x0xf32>
  return %y : memref<?x0xf32>
}
