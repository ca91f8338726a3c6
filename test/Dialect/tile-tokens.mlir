// RUN: ccv-opt %s --transform-interpreter --canonicalize --split-input-file --verify-diagnostics | FileCheck %s

!tokens = tensor<8x4xf32>
!state = tensor<1x4x1xf32>
!op = !transform.any_op

func.func @refused(%x: !tokens, %w: tensor<4x1x2xf32>, %o: tensor<2xi32>, %s: !state) -> !tokens {
  // expected-error @below {{cannot be tiled along its tokens}}
  // expected-error @below {{to tile operation}}
  // expected-error @below {{failed to generate tiling loops}}
  %r:2 = ccv.varlen_causal_conv input(%x : !tokens) weight(%w : tensor<4x1x2xf32>)
      offsets(%o : tensor<2xi32>) initial_state(%s : !state)
      output(%x : !tokens) final_state(%s : !state)
  return %r#0 : !tokens
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %conv = transform.structured.match ops{["ccv.varlen_causal_conv"]} in %root : (!op) -> !op
    %tiled:2 = transform.structured.tile_using_for %conv tile_sizes [4, 0] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

!tokens = tensor<8x4xf32>
!state = tensor<1x4x1xf32>
!op = !transform.any_op

// A consumer that is tiled by tokens leaves the op outside its loop.
// CHECK-LABEL: func @not_fused
//       CHECK: ccv.varlen_causal_conv
//       CHECK: scf.for
//   CHECK-NOT: ccv.varlen_causal_conv
//       CHECK: return
func.func @not_fused(%x: !tokens, %w: tensor<4x1x2xf32>, %o: tensor<2xi32>, %s: !state) -> !tokens {
  %r:2 = ccv.varlen_causal_conv input(%x : !tokens) weight(%w : tensor<4x1x2xf32>)
      offsets(%o : tensor<2xi32>) initial_state(%s : !state)
      output(%x : !tokens) final_state(%s : !state)
  %y = linalg.exp ins(%r#0 : !tokens) outs(%x : !tokens) -> !tokens
  return %y : !tokens
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %tiled:2 = transform.structured.fuse %exp tile_sizes [4, 0] : (!op) -> (!op, !op)
    transform.yield
  }
}
