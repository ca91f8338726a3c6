// RUN: ccv-opt %s --ccv-bufferize --ccv-cpu-pack-constant-weights | FileCheck %s
// A kernel then has nothing to pack.
// RUN: ccv-opt %s --ccv-bufferize --ccv-cpu-pack-constant-weights --ccv-cpu-choose-schedule=cpu=x86-64-v3 \
// RUN:   --ccv-cpu-expand-schedule | FileCheck %s --check-prefix=KERNEL
// REQUIRES: x86-target

!x = tensor<?x2xf16>
!w = tensor<2x1x2xf16>
!s = tensor<1x2x1xf16>

//  CHECK-NOT: memref<2x1x2xf16> =
//      CHECK: memref<2x32xf32> = dense<{{\[\[}}1.000000e+00, 3.000000e+00, 0.0{{.*}}], [2.000000e+00, 4.000000e+00, 0.0
//  CHECK-NOT: memref<2x1x2xf16> =

// CHECK-LABEL: func @constant
//       CHECK: weight(%{{.*}} : memref<2x1x2xf32, strided<[1, 32, 32]>>)
// KERNEL-LABEL: func @constant
//   KERNEL-NOT: memref<2x{{[0-9][0-9][0-9][0-9]}}xf32>
func.func @constant(%x: !x, %s: !s, %e: !x) -> !x {
  %w = arith.constant dense<[[[1.0, 2.0]], [[3.0, 4.0]]]> : !w
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%e : !x) final_state(%s : !s)
  return %y : !x
}

// CHECK-LABEL: func @given_bias
//       CHECK: weight(%{{.*}} : memref<2x1x2xf16, strided<[1, 64, 64]>>)
// KERNEL-LABEL: func @given_bias
//       KERNEL: memref<3x{{[0-9][0-9][0-9][0-9]}}xf32>
func.func @given_bias(%x: !x, %b: tensor<2xf16>, %s: !s, %e: !x) -> !x {
  %w = arith.constant dense<[[[1.0, 2.0]], [[3.0, 4.0]]]> : !w
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      bias(%b : tensor<2xf16>) initial_state(%s : !s)
      output(%e : !x) final_state(%s : !s)
  return %y : !x
}

// CHECK-LABEL: func @bf16
//       CHECK: weight(%{{.*}} : memref<2x1x2xbf16, strided<[1, 64, 64]>>)
func.func @bf16(%x: tensor<?x2xbf16>, %s: tensor<1x2x1xbf16>,
                        %e: tensor<?x2xbf16>) -> tensor<?x2xbf16> {
  %w = arith.constant dense<[[[1.0, 2.0]], [[3.0, 4.0]]]> : tensor<2x1x2xbf16>
  %y, %f = ccv.varlen_causal_conv input(%x : tensor<?x2xbf16>)
      weight(%w : tensor<2x1x2xbf16>) initial_state(%s : tensor<1x2x1xbf16>)
      output(%e : tensor<?x2xbf16>) final_state(%s : tensor<1x2x1xbf16>)
  return %y : tensor<?x2xbf16>
}
