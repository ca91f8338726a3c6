// RUN: ccv-opt %s --ccv-fuse-elementwise --verify-diagnostics | FileCheck %s

!x = tensor<?x8xf32>
!w = tensor<8x1x3xf32>
!s = tensor<1x8x2xf32>

// A result may have several users, if they meet again. Asking its size is no use.
// CHECK-LABEL: func @diamond
//  CHECK-NEXT: arith.constant 0 : index
//  CHECK-NEXT: ccv.varlen_causal_conv
//       CHECK: consumer {
//       CHECK: math.tanh
//  CHECK-NEXT: arith.mulf
//       CHECK: tensor.dim %arg0
func.func @diamond(%x: !x, %g: !x, %w: !w, %s: !s, %e: !x) -> (!x, index) {
  %c0 = arith.constant 0 : index
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%e : !x) final_state(%s : !s)
  %t = math.tanh %y : !x
  %z = arith.mulf %y, %t : !x
  %n = tensor.dim %t, %c0 : !x
  return %z, %n : !x, index
}

// CHECK-LABEL: func @biased_projection
//   CHECK-NOT: linalg.
//       CHECK: producer(%{{.*}} : tensor<8xf32>, tensor<4x8xf32>, tensor<8xf32>)
//   CHECK-NOT: linalg.
//       CHECK: return
func.func @biased_projection(%p: tensor<4x16xf32>, %b: tensor<16xf32>, %w: !w,
                             %s: !s, %e: !x) -> !x {
  %rows = tensor.empty() : tensor<4x16xf32>
  %bias = linalg.broadcast ins(%b : tensor<16xf32>) outs(%rows : tensor<4x16xf32>) dimensions = [0]
  %wide = arith.addf %p, %bias : tensor<4x16xf32>
  %left = tensor.extract_slice %wide[0, 0] [4, 8] [1, 1] : tensor<4x16xf32> to tensor<4x8xf32>
  %right = tensor.extract_slice %wide[0, 8] [4, 8] [1, 1] : tensor<4x16xf32> to tensor<4x8xf32>
  %product = arith.mulf %left, %right : tensor<4x8xf32>
  %x = tensor.cast %product : tensor<4x8xf32> to !x
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%e : !x) final_state(%s : !s)
  return %y : !x
}

// CHECK-LABEL: func @more_for_a_region
//       CHECK: producer(%arg1 : tensor<?x8xf32>) {
//       CHECK: arith.addf
//  CHECK-NEXT: math.absf
//       CHECK: consumer {
//       CHECK: arith.negf
//  CHECK-NEXT: math.exp
func.func @more_for_a_region(%x: !x, %g: !x, %w: !w, %s: !s, %e: !x) -> !x {
  %sum = arith.addf %x, %g : !x
  %y, %f = ccv.varlen_causal_conv input(%sum : !x) weight(%w : !w)
      initial_state(%s : !s) output(%e : !x) final_state(%s : !s)
      producer { ^bb0(%a: f32): %b = math.absf %a : f32 ccv.yield %b : f32 }
      consumer { ^bb0(%a: f32): %b = arith.negf %a : f32 ccv.yield %b : f32 }
  %z = math.exp %y : !x
  return %z : !x
}

// The gate moves up, since the state is used before it.
// CHECK-LABEL: func @late_gate
//       CHECK: %[[GATE:.*]] = tensor.extract_slice
//       CHECK: consumer(%[[GATE]]
//       CHECK: call @use
func.func private @use(!s) -> !x
func.func @late_gate(%x: !x, %g: !x, %w: !w, %s: !s, %e: !x, %n: index) -> !x {
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%e : !x) final_state(%s : !s)
  %unused = call @use(%f) : (!s) -> !x
  %gate = tensor.extract_slice %g[1, 0] [%n, 8] [1, 1] : !x to !x
  %z = arith.mulf %y, %gate : !x
  return %z : !x
}

// The residual of padding is still added.
// CHECK-LABEL: func @pool
//       CHECK: ccv.yield on_padding
func.func @pool(%x: !x, %g: !x, %w: !w, %s: !s, %e: !x, %slots: tensor<1xi32>) -> !x {
  %y, %f = ccv.pooled_causal_conv input(%x : !x) weight(%w : !w)
      state_pool(%s : !s) slots(%slots : tensor<1xi32>) output(%e : !x)
  %z = arith.addf %y, %g : !x
  return %z : !x
}

// CHECK-LABEL: func @other_users
//   CHECK-NOT: {{producer|consumer}}
func.func @other_users(%x: !x, %g: !x, %w: !w, %s: !s, %e: !x) -> (!x, !x, !x) {
  // expected-remark @+1 {{'arith.mulf' is not fused: its result has another user}}
  %gated = arith.mulf %x, %g : !x
  %y, %f = ccv.varlen_causal_conv input(%gated : !x) weight(%w : !w)
      initial_state(%s : !s) output(%e : !x) final_state(%s : !s)
  // expected-remark @+1 {{'arith.negf' is not fused: the result that it reads has another user}}
  %z = arith.negf %y : !x
  return %gated, %y, %z : !x, !x, !x
}

func.func @gate_from_the_state(%x: !x, %g: !x, %w: !w, %s: !s, %e: !x) -> !x {
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%e : !x) final_state(%s : !s)
  %gate = call @use(%f) : (!s) -> !x
  // expected-remark @+1 {{an operand is ready only after the states are used}}
  %z = arith.mulf %y, %gate : !x
  return %z : !x
}

func.func @reused_buffer(%buffer: memref<?x8xf32>, %other: memref<?x8xf32>,
                         %w: !w, %s: !s, %e: !x) -> !x {
  %x = bufferization.to_tensor %buffer restrict : memref<?x8xf32> to !x
  // expected-remark @+1 {{a buffer is written between it and the convolution}}
  %negated = arith.negf %x : !x
  memref.copy %other, %buffer : memref<?x8xf32> to memref<?x8xf32>
  %y, %f = ccv.varlen_causal_conv input(%negated : !x) weight(%w : !w)
      initial_state(%s : !s) output(%e : !x) final_state(%s : !s)
  return %y : !x
}

func.func @library(%x: !x, %g: !x, %w: !w, %s: !s, %e: !x) -> !x {
  // expected-remark @+1 {{'math.sin' would call the math library}}
  %sine = math.sin %x : !x
  %y, %f = ccv.varlen_causal_conv input(%sine : !x) weight(%w : !w)
      initial_state(%s : !s) output(%e : !x) final_state(%s : !s)
  // expected-remark @+1 {{'math.powf' would call the math library}}
  %z = math.powf %y, %g : !x
  return %z : !x
}

func.func @elsewhere(%x: !x, %g: !x, %w: !w, %s: !s, %e: !x, %n: index) {
  // expected-remark @+1 {{it is not in the convolution's block}}
  %gated = arith.mulf %x, %g : !x
  scf.execute_region {
    %y, %f = ccv.varlen_causal_conv input(%gated : !x) weight(%w : !w)
        initial_state(%s : !s) output(%e : !x) final_state(%s : !s)
    %flat = tensor.collapse_shape %y [[0, 1]] : !x into tensor<?xf32>
    // expected-remark @+1 {{'tensor.collapse_shape' stands between it and the convolution}}
    %z = arith.negf %flat : tensor<?xf32>
    scf.yield
  }
  return
}

func.func @many_taps(%x: !x, %w: tensor<8x1x17xf32>, %s: tensor<1x8x16xf32>, %e: !x) -> !x {
  // expected-remark @+1 {{with more than 16 taps, each would compute it again}}
  %negated = arith.negf %x : !x
  %y, %f = ccv.varlen_causal_conv input(%negated : !x) weight(%w : tensor<8x1x17xf32>)
      initial_state(%s : tensor<1x8x16xf32>) output(%e : !x) final_state(%s : tensor<1x8x16xf32>)
  return %y : !x
}

// CHECK-LABEL: func @own_padding
func.func @own_padding(%x: !x, %g: !x, %w: !w, %s: !s, %e: !x) -> !x {
  %y, %f = ccv.pooled_causal_conv input(%x : !x) weight(%w : !w)
      state_pool(%s : !s) output(%e : !x)
      consumer { ^bb0(%a: f32): %b = math.exp %a : f32 ccv.yield %b : f32 }
  // expected-remark @+1 {{the convolution's own consumer skips its padding}}
  %z = arith.addf %y, %g : !x
  return %z : !x
}
