// REQUIRES: x86-target
// RUN: ccv-opt %s --ccv-cpu-expand-narrow-floats=cpu=x86-64 | FileCheck %s --check-prefixes=CHECK,SSE2
// RUN: ccv-opt %s --ccv-cpu-expand-narrow-floats=cpu=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,F16C

// Nested on functions, the pass takes only kernels.
// RUN: ccv-opt %s --pass-pipeline='builtin.module(func.func(ccv-cpu-expand-narrow-floats{cpu=x86-64}))' \
// RUN:   | FileCheck %s --check-prefix=KERNELS

// Only a CPU without F16C needs these by bits.
//   CHECK-LABEL: func @f16
//      SSE2-NOT: arith.{{extf|truncf}}
//     F16C-NEXT: arith.extf
//     F16C-NEXT: arith.truncf
// KERNELS-LABEL: func @f16
//   KERNELS-NOT: arith.{{extf|truncf}}
func.func @f16(%x: vector<4xf16>, %y: vector<4xf32>) -> (vector<4xf32>, vector<4xf16>)
    attributes {ccv.kernel} {
  %wide = arith.extf %x : vector<4xf16> to vector<4xf32>
  %narrow = arith.truncf %y : vector<4xf32> to vector<4xf16>
  return %wide, %narrow : vector<4xf32>, vector<4xf16>
}

// Rounding by bits could carry a NaN's payload into its sign, so there is a test for one.
//   CHECK-LABEL: func @bf16
//         CHECK: arith.cmpf une, %arg0, %arg0
//     CHECK-NOT: arith.truncf
// KERNELS-LABEL: func @bf16
//  KERNELS-NEXT: arith.truncf
func.func @bf16(%x: f32) -> bf16 {
  %y = arith.truncf %x : f32 to bf16
  return %y : bf16
}

// This mark says that a NaN has no payload in its lower half.
// CHECK-LABEL: func @short_nan
//   CHECK-NOT: arith.{{cmpf|truncf}}
func.func @short_nan(%x: f32) -> bf16 {
  %y = arith.truncf %x {ccv.short_nan} : f32 to bf16
  return %y : bf16
}

// The expansion rounds only to nearest.
// CHECK-LABEL: func @other_rounding
//  CHECK-NEXT: arith.truncf %arg0 downward
func.func @other_rounding(%x: f32) -> f16 {
  %y = arith.truncf %x downward : f32 to f16
  return %y : f16
}
