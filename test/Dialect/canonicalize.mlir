// RUN: ccv-opt %s --canonicalize | FileCheck %s

!tokens = tensor<?x4xf32>
!weight = tensor<4x1x3xf32>
!ints = tensor<?xi32>
!state = tensor<?x4x2xf32>

// CHECK-LABEL: func @all_three
//  CHECK-NEXT: ccv.varlen_causal_conv activation("silu") {kept}
//   CHECK-NOT: {{bias|capture_count|state_update}}
//       CHECK: return %output, %final_state
func.func @all_three(%x: !tokens, %w: !weight, %o: !ints, %s: !state) -> (!tokens, !state) {
  %b = arith.constant dense<0.0> : tensor<4xf32>
  %u = tensor.empty() : tensor<7x2x4xf32>
  %r:3 = ccv.varlen_causal_conv activation("swish") state_update_capacity(2) {kept}
      input(%x : !tokens) weight(%w : !weight) offsets(%o : !ints) bias(%b : tensor<4xf32>)
      initial_state(%s : !state) capture_count(%o : !ints)
      output(%x : !tokens) final_state(%s : !state) state_update(%u : tensor<7x2x4xf32>)
  return %r#0, %r#1 : !tokens, !state
}

// CHECK-LABEL: func @negative_zero_and_used_capture
//       CHECK: bias(
//       CHECK: state_update(%arg4
func.func @negative_zero_and_used_capture(%x: !tokens, %w: !weight, %o: !ints, %s: !state,
                                          %u: tensor<?x2x4xf32>) -> tensor<?x2x4xf32> {
  %b = arith.constant dense<-0.0> : tensor<4xf32>
  %r:3 = ccv.pooled_causal_conv state_update_capacity(2)
      input(%x : !tokens) weight(%w : !weight) offsets(%o : !ints) bias(%b : tensor<4xf32>)
      state_pool(%s : !state) slots(%o : !ints) capture_count(%o : !ints)
      output(%x : !tokens) state_update(%u : tensor<?x2x4xf32>)
  return %r#2 : tensor<?x2x4xf32>
}

!rows = memref<?x4xf32>
!counts = memref<?xi32>
!pool = memref<?x4x2xf32>

// On memrefs, a capture is unused only if it has nowhere to go.
// CHECK-LABEL: func @on_memrefs
//  CHECK-NEXT: ccv.pooled_causal_conv{{ *$}}
//   CHECK-NOT: capture_count
//       CHECK: ccv.pooled_causal_conv state_update_capacity(2)
func.func @on_memrefs(%x: !rows, %w: memref<4x1x3xf32>, %o: !counts, %s: !pool, %y: !rows,
                      %u: memref<?x2x4xf32>) {
  ccv.pooled_causal_conv state_update_capacity(2)
      input(%x : !rows) weight(%w : memref<4x1x3xf32>) offsets(%o : !counts)
      state_pool(%s : !pool) slots(%o : !counts) capture_count(%o : !counts) output(%y : !rows)
  ccv.pooled_causal_conv state_update_capacity(2)
      input(%x : !rows) weight(%w : memref<4x1x3xf32>) offsets(%o : !counts)
      state_pool(%s : !pool) slots(%o : !counts) capture_count(%o : !counts) output(%y : !rows)
      state_update(%u : memref<?x2x4xf32>)
  return
}
