!tokens = memref<?x8xbf16>
!weight = memref<8x1x3xbf16>
!states = memref<?x8x4xbf16>
!ints = memref<?xi32>

func.func @regions(%x: !tokens, %w: !weight, %s: !states, %slots: !ints, %y: !tokens) {
  ccv.varlen_causal_conv activation("silu") dilation(2)
      input(%x : !tokens) weight(%w : !weight) initial_state(%s : !states)
      output(%y : !tokens) final_state(%s : !states)
      producer(%x : !tokens) {
      ^bb0(%token: bf16, %gate: bf16):
        %sample = arith.mulf %token, %gate : bf16
        ccv.yield %sample : bf16
      }
  ccv.pooled_causal_conv state_update_capacity(2)
      input(%x : !tokens) weight(%w : !weight) state_pool(%s : !states)
      slots(%slots : !ints) capture_count(%slots : !ints) output(%y : !tokens)
      consumer(%y : !tokens) {
      ^bb0(%result: bf16, %residual: bf16):
        %sum = arith.addf %result, %residual : bf16
        ccv.yield on_padding %sum : bf16
      }
  return
}
