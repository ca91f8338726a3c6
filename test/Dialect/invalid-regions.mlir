// RUN: ccv-opt %s --split-input-file --verify-diagnostics

!x = tensor<4x8xf32>
!w = tensor<8x1x3xf32>
!s = tensor<1x8x2xf32>
func.func @c13_shape(%x: !x, %w: !w, %s: !s, %g: tensor<4x7xf32>) {
  // expected-error @+1 {{C13: producer input 0: expected shape [N, C], [N, 1], [C] or [] for an input of 'tensor<4x8xf32>', found 'tensor<4x7xf32>'}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      producer(%g : tensor<4x7xf32>) { ^bb0(%a: f32, %b: f32): ccv.yield %b : f32 }
  return
}

// -----

!x = tensor<4x8xf32>
!w = tensor<8x1x3xf32>
!s = tensor<1x8x2xf32>
func.func @c13_tokens_as_channels(%x: !x, %w: !w, %s: !s, %g: tensor<4xf32>) {
  // expected-error @+1 {{C13: consumer input 0: expected shape}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      consumer(%g : tensor<4xf32>) { ^bb0(%a: f32, %b: f32): ccv.yield %b : f32 }
  return
}

// -----

!x = tensor<4x8xf32>
!w = tensor<8x1x3xf32>
!s = tensor<1x8x2xf32>
func.func @c13_rank(%x: !x, %w: !w, %s: !s, %g: tensor<*xf32>) {
  // expected-error @+1 {{C13: consumer input 0: expected shape}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      consumer(%g : tensor<*xf32>) { ^bb0(%a: f32, %b: f32): ccv.yield %b : f32 }
  return
}

// -----

!x = tensor<4x8xf32>
!w = tensor<8x1x3xf32>
!s = tensor<1x8x2xf32>
func.func @c13_container(%x: !x, %w: !w, %s: !s, %g: memref<8xf32>) {
  // expected-error @+1 {{consumer input 0: expected a tensor}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      consumer(%g : memref<8xf32>) { ^bb0(%a: f32, %b: f32): ccv.yield %b : f32 }
  return
}

// -----

!x = tensor<4x8xf32>
!w = tensor<8x1x3xf32>
!s = tensor<1x8x2xf32>
func.func @c13_elements(%x: !x, %w: !w, %s: !s, %g: tensor<8xi4>) {
  // expected-error @+1 {{C13: consumer: expected elements of f16, bf16, f32, f64, i1, i8, i16, i32 or i64, found 'i4'}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      consumer(%g : tensor<8xi4>) { ^bb0(%a: f32, %b: i4): ccv.yield %a : f32 }
  return
}

// -----

!x = tensor<4x8xf32>
!w = tensor<8x1x3xf32>
!s = tensor<1x8x2xf32>
func.func @c13_arguments(%x: !x, %w: !w, %s: !s, %g: !x) {
  // expected-error @+1 {{C13: producer: expected arguments ('f32', 'f32'), found ('f32', 'f16')}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      producer(%g : !x) { ^bb0(%a: f32, %b: f16): ccv.yield %a : f32 }
  return
}

// -----

!x = tensor<4x8xf32>
!w = tensor<8x1x3xf32>
!s = tensor<1x8x2xf32>
func.func @c13_too_few_arguments(%x: !x, %w: !w, %s: !s, %g: !x) {
  // expected-error @+1 {{C13: producer: expected a region for its inputs}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      producer(%g : !x) { ^bb0(%a: f32): ccv.yield %a : f32 }
  return
}

// -----

!x = tensor<4x8xf32>
!w = tensor<8x1x3xf32>
!s = tensor<1x8x2xf32>
func.func @c13_sample(%x: !x, %w: !w, %s: !s, %g: f16) {
  // expected-error @+1 {{C13: producer: expected to yield 'f32', found 'f16'}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      producer(%g : f16) { ^bb0(%a: f32, %b: f16): ccv.yield %b : f16 }
  return
}

// -----

!x = tensor<4x8xf32>
!w = tensor<8x1x3xf32>
!s = tensor<1x8x2xf32>
func.func @c13_result(%x: !x, %w: !w, %s: !s, %g: f16) {
  // expected-error @+1 {{C13: consumer: expected to yield 'f32', found 'f16'}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      consumer(%g : f16) { ^bb0(%a: f32, %b: f16): ccv.yield %b : f16 }
  return
}

// -----

!x = tensor<4x8xf32>
!w = tensor<8x1x3xf32>
!s = tensor<1x8x2xf32>
func.func @c13_effect(%x: !x, %w: !w, %s: !s, %g: f32) {
  // expected-error @+1 {{C13: consumer: expected arith and math ops, found 'vector.print'}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      consumer { ^bb0(%a: f32): vector.print %a : f32 ccv.yield %a : f32 }
  return
}

// -----

!x = tensor<4x8xf32>
!w = tensor<8x1x3xf32>
!s = tensor<1x8x2xf32>
func.func @c13_terminator(%x: !x, %w: !w, %s: !s, %g: f32) {
  // expected-error @+1 {{C13: consumer: expected a ccv.yield}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      consumer { ^bb0(%a: f32): %b = arith.negf %a : f32 }
  return
}

// -----

!x = tensor<4x8xf32>
!w = tensor<8x1x3xf32>
!s = tensor<1x8x2xf32>
func.func @c13_padding(%x: !x, %w: !w, %s: !s, %g: f32) {
  // expected-error @+1 {{C13: producer: expected no on_padding}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
      producer(%g : f32) { ^bb0(%a: f32, %b: f32): ccv.yield on_padding %b : f32 }
  return
}

// -----

!x = memref<4x8xf32>
!w = memref<8x1x3xf32>
!s = memref<1x8x2xf32>
func.func @gate_is_output(%x: !x, %w: !w, %s: !s, %y: !x) {
  // expected-error @+1 {{memory: output: expected memory of its own, found an overlap with producer input 0}}
  ccv.varlen_causal_conv input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%y : !x) final_state(%s : !s)
      producer(%y : !x) { ^bb0(%a: f32, %b: f32): ccv.yield %b : f32 }
  return
}
