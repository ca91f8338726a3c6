// RUN: ccv-opt %s --ccv-compute-in-f32 --canonicalize | FileCheck %s

// Upstream's passes mark their conversions `contract`, so that a fold drops the rounding
// between two ops, and they leave `math.fma` out. Once both have changed, they can take
// the place of `widen` in ComputeInF32.cpp, but for its casts from integers.
// RUN: mlir-opt %s --math-extend-to-supported-types \
// RUN:   --arith-emulate-unsupported-floats='source-types=bf16 target-type=f32' --canonicalize \
// RUN:   | FileCheck %s --check-prefix=UPSTREAM

//    CHECK-LABEL: func @two_ops
//          CHECK: arith.mulf {{.*}} : f32
//     CHECK-NEXT: arith.truncf
// UPSTREAM-LABEL: func @two_ops
//       UPSTREAM: %[[PRODUCT:.*]] = arith.mulf {{.*}} : f32
//  UPSTREAM-NEXT: arith.addf %[[PRODUCT]],
func.func @two_ops(%x: bf16) -> bf16 {
  %product = arith.mulf %x, %x : bf16
  %sum = arith.addf %product, %x : bf16
  return %sum : bf16
}

//    CHECK-LABEL: func @fma
//          CHECK: math.fma {{.*}} : f32
// UPSTREAM-LABEL: func @fma
//  UPSTREAM-NEXT: math.fma {{.*}} : bf16
func.func @fma(%x: bf16) -> bf16 {
  %y = math.fma %x, %x, %x : bf16
  return %y : bf16
}
