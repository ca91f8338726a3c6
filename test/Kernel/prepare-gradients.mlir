// RUN: ccv-opt %s --ccv-prepare-gradients | FileCheck %s

!x = tensor<6x8xf32>
!w = tensor<8x1x2xf32>
!s = tensor<2x8x1xf32>

// The weight's gradient is a sum over the tokens, whose parts need a place.
// CHECK-LABEL: func @unused_input_grad
//       CHECK: %[[SCRATCH:.*]] = tensor.empty() : tensor<{{[0-9]+}}xf32>
//       CHECK: ccv.varlen_causal_conv_grad
//   CHECK-NOT: input_grad
//       CHECK: weight_grad(%arg1 :
//  CHECK-NEXT: scratch(%[[SCRATCH]] :
func.func @unused_input_grad(%x: !x, %w: !w, %s: !s, %dy: !x) -> !w {
  %dx, %dw = ccv.varlen_causal_conv_grad input(%x : !x) weight(%w : !w) initial_state(%s : !s)
      output_grad(%dy : !x) input_grad(%x : !x) weight_grad(%w : !w)
  return %dw : !w
}

// Without that sum, there is no scratch.
// CHECK-LABEL: func @unused_weight_grad
//  CHECK-NEXT: ccv.varlen_causal_conv_grad
//       CHECK: input_grad(%arg0 : tensor<6x8xf32>){{$}}
//  CHECK-NEXT: return
func.func @unused_weight_grad(%x: !x, %w: !w, %s: !s, %dy: !x) -> !x {
  %dx, %dw = ccv.varlen_causal_conv_grad input(%x : !x) weight(%w : !w) initial_state(%s : !s)
      output_grad(%dy : !x) input_grad(%x : !x) weight_grad(%w : !w)
  return %dx : !x
}

!rows = memref<6x8xf32>
!taps = memref<8x1x2xf32>
!states = memref<2x8x1xf32>

// CHECK-LABEL: func @on_buffers
//       CHECK: %[[SCRATCH:.*]] = memref.alloc()
//       CHECK: scratch(%[[SCRATCH]] :
//  CHECK-NEXT: memref.dealloc %[[SCRATCH]]
func.func @on_buffers(%x: !rows, %w: !taps, %s: !states, %dy: !rows, %dw: !taps) {
  ccv.varlen_causal_conv_grad input(%x : !rows) weight(%w : !taps) initial_state(%s : !states)
      output_grad(%dy : !rows) weight_grad(%dw : !taps)
  return
}

// CHECK-LABEL: func @own_scratch
//  CHECK-NEXT: ccv.varlen_causal_conv_grad
//       CHECK: scratch(%arg5 :
func.func @own_scratch(%x: !rows, %w: !taps, %s: !states, %dy: !rows, %dw: !taps,
                       %scratch: memref<?xf32>) {
  ccv.varlen_causal_conv_grad input(%x : !rows) weight(%w : !taps) initial_state(%s : !states)
      output_grad(%dy : !rows) weight_grad(%dw : !taps) scratch(%scratch : memref<?xf32>)
  return
}
