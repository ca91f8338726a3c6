// RUN: ccv-opt %s --convert-onnx-to-ccv --ccv-bufferize | FileCheck %s --implicit-check-not=linalg.transpose

// CHECK-DAG: memref.global {{.*}} : memref<3x2xf32> = dense<{{\[\[}}1.000000e+00, 4.000000e+00], [2.000000e+00, 5.000000e+00], [3.000000e+00, 6.000000e+00]]>
// CHECK-DAG: memref.global {{.*}} : memref<2x1x2xbf16> = dense<{{\[\[\[}}1.000000e+00, 3.000000e+00]], {{\[\[}}2.000000e+00, 4.000000e+00]]]>
func.func @constants() -> (tensor<3x2xf32>, tensor<2x1x2xbf16>) {
  %a = arith.constant dense_resource<weights> : tensor<2x3xf32>
  %b = arith.constant dense<[[[1.0, 2.0], [3.0, 4.0]]]> : tensor<1x2x2xbf16>
  %e = tensor.empty() : tensor<3x2xf32>
  %f = tensor.empty() : tensor<2x1x2xbf16>
  %x = linalg.transpose ins(%a : tensor<2x3xf32>) outs(%e : tensor<3x2xf32>) permutation = [1, 0]
  %y = linalg.transpose ins(%b : tensor<1x2x2xbf16>) outs(%f : tensor<2x1x2xbf16>) permutation = [2, 0, 1]
  return %x, %y : tensor<3x2xf32>, tensor<2x1x2xbf16>
}

!last = tensor<4x8x16xf32>
!first = tensor<4x16x8xf32>
!w = tensor<16x1x4xf32>

// CHECK-LABEL: @around_a_dense_node
// CHECK: input(%{{.*}} : memref<32x16xf32>)
// CHECK: output(%{{.*}} : memref<32x16xf32>)
func.func @around_a_dense_node(%x: !last, %w: !w) -> !last {
  %e = tensor.empty() : !first
  %a = linalg.transpose ins(%x : !last) outs(%e : !first) permutation = [0, 2, 1]
  %y, %s = "onnx.CausalConvWithState"(%a, %w) : (!first, !w) -> (!first, tensor<4x16x3xf32>)
  %f = tensor.empty() : !last
  %r = linalg.transpose ins(%y : !first) outs(%f : !last) permutation = [0, 2, 1]
  return %r : !last
}

{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F0000004000004040000080400000A0400000C040"
    }
  }
#-}
