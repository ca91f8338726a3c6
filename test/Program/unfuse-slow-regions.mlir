// RUN: ccv-opt %s --ccv-unfuse-slow-regions --verify-diagnostics | FileCheck %s

!x = tensor<6x8xf32>
!w = tensor<8x1x2xf32>
!s = tensor<1x8x1xf32>

// A kernel has a polynomial for `tanh`, but none for the sine.
// CHECK-LABEL: func @slow_consumer
//       CHECK: %[[Y:[a-z0-9_]+]], %{{.*}} = ccv.varlen_causal_conv
//       CHECK: producer
//       CHECK:   math.tanh
//   CHECK-NOT: consumer
//       CHECK: %[[SINES:.*]] = linalg.generic {{.*}}(%[[Y]] :
//       CHECK:   math.sin
//       CHECK: return %[[SINES]]
func.func @slow_consumer(%x: !x, %w: !w, %s: !s, %to: !x) -> !x {
  // expected-remark @below {{the consumer runs outside the kernel: 'math.sin' would call the math library}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w) initial_state(%s : !s)
      output(%to : !x) final_state(%s : !s)
      producer {
      ^bb0(%token: f32):
        %sample = math.tanh %token : f32
        ccv.yield %sample : f32
      }
      consumer {
      ^bb0(%result: f32):
        %sine = math.sin %result : f32
        ccv.yield %sine : f32
      }
  return %y : !x
}

// A kernel also computes elements that it then drops, and those must not trap.
// CHECK-LABEL: func @trapping_producer
//       CHECK: %[[SAMPLES:.*]] = linalg.generic
//       CHECK:   arith.divsi
//       CHECK: input(%[[SAMPLES]] :
//   CHECK-NOT: producer
func.func @trapping_producer(%x: !x, %w: !w, %s: !s, %to: !x, %n: i32) -> !x {
  // expected-remark @below {{the producer runs outside the kernel: 'arith.divsi' may trap}}
  %y, %f = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w) initial_state(%s : !s)
      output(%to : !x) final_state(%s : !s)
      producer(%n : i32) {
      ^bb0(%token: f32, %dividend: i32):
        %divisor = arith.fptosi %token : f32 to i32
        %quotient = arith.divsi %dividend, %divisor : i32
        %sample = arith.sitofp %quotient : i32 to f32
        ccv.yield %sample : f32
      }
  return %y : !x
}
