// RUN: ccv-opt %s --split-input-file --convert-linalg-to-ccv --verify-diagnostics | FileCheck %s
// RUN: ccv-opt %s --split-input-file --ccv-cpu-pipeline | grep -q ccvParallelFor
// RUN: ccv-opt %s --split-input-file --ccv-cpu-pipeline=raise=false | not grep ccvParallelFor
// RUN: ccv-opt %s --split-input-file --ccv-cuda-pipeline=raise=false 2>&1 | not grep 'remark: '

!x = tensor<2x5x8xf32>
!s = tensor<2x4x8xf32>
!all = tensor<2x9x8xf32>
!w = tensor<3x8xf32>

// CHECK-LABEL: @with_state
// CHECK-NOT: concat
// CHECK: %[[Y:.*]], %[[NEW:.*]] = ccv.varlen_causal_conv dilation(2)
// CHECK-NEXT: input({{.*}} : tensor<10x8xf32>)
// CHECK-DAG: %[[LAST:.*]] = linalg.transpose ins(%[[NEW]]
// CHECK-DAG: %[[OUT:.*]] = tensor.expand_shape %[[Y]]
// CHECK: return %[[OUT]], %[[LAST]]
func.func @with_state(%x: !x, %s: !s, %w: !w) -> (!x, !s) {
  %zeros = arith.constant dense<0.0> : !x
  %all = tensor.concat dim(1) %s, %x : (!s, !x) -> !all
  %y = linalg.depthwise_conv_1d_nwc_wc {dilations = dense<2> : tensor<1xi64>}
      ins(%all, %w : !all, !w) outs(%zeros : !x) -> !x
  %new = tensor.extract_slice %all[0, 5, 0] [2, 4, 8] [1, 1, 1] : !all to !s
  return %y, %new : !x, !s
}

// -----

!x = tensor<2x5x8xf32>
!all = tensor<2x7x8xf32>
!w = tensor<3x8xf32>

// CHECK-LABEL: @centred
// CHECK-NOT: ccv.
func.func @centred(%x: !x, %w: !w) -> !x {
  %zero = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : !x
  %all = tensor.pad %x low[0, 1, 0] high[0, 1, 0] {
  ^bb0(%b: index, %t: index, %c: index):
    tensor.yield %zero : f32
  } : !x to !all
  // expected-remark @below {{not raised to ccv: it is not causal}}
  %y = linalg.depthwise_conv_1d_nwc_wc ins(%all, %w : !all, !w) outs(%zeros : !x) -> !x
  return %y : !x
}

func.func @padded_with_minus_zero(%x: !x, %w: !w) -> !x {
  %zero = arith.constant -0.0 : f32
  %zeros = arith.constant dense<0.0> : !x
  %all = tensor.pad %x low[0, 2, 0] high[0, 0, 0] {
  ^bb0(%b: index, %t: index, %c: index):
    tensor.yield %zero : f32
  } : !x to !all
  // expected-remark @below {{not raised to ccv: its padding is not +0}}
  %y = linalg.depthwise_conv_1d_nwc_wc ins(%all, %w : !all, !w) outs(%zeros : !x) -> !x
  return %y : !x
}

func.func @strided(%all: !all, %w: !w) -> tensor<2x3x8xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x3x8xf32>
  // expected-remark @below {{not raised to ccv: its stride is not 1}}
  %y = linalg.depthwise_conv_1d_nwc_wc {strides = dense<2> : tensor<1xi64>}
      ins(%all, %w : !all, !w) outs(%zeros : tensor<2x3x8xf32>) -> tensor<2x3x8xf32>
  return %y : tensor<2x3x8xf32>
}

func.func @added_to_a_tensor(%all: !all, %w: !w, %init: !x) -> !x {
  // expected-remark @below {{not raised to ccv: it is not a sum}}
  %y = linalg.depthwise_conv_1d_nwc_wc ins(%all, %w : !all, !w) outs(%init : !x) -> !x
  return %y : !x
}
