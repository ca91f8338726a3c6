// One op for each specialization that the code generation tests look at.

!ints = memref<?xi32>
!f32 = memref<?x?xf32>
!bf16 = memref<?x?xbf16>
!f16 = memref<?x?xf16>
!by_time = memref<?x?xf32, strided<[1, ?]>>

func.func @silu_bf16(%x: !bf16, %w: memref<?x1x4xbf16>, %o: !ints,
                     %s: memref<?x?x3xbf16>, %y: !bf16) {
  ccv.varlen_causal_conv activation("silu")
      input(%x : !bf16) weight(%w : memref<?x1x4xbf16>) offsets(%o : !ints)
      initial_state(%s : memref<?x?x3xbf16>)
      output(%y : !bf16) final_state(%s : memref<?x?x3xbf16>)
  return
}

func.func @one_tap(%x: !f16, %w: memref<?x1x1xf16>, %o: !ints,
                   %s: memref<?x?x0xf16>, %y: !f16) {
  ccv.varlen_causal_conv
      input(%x : !f16) weight(%w : memref<?x1x1xf16>) offsets(%o : !ints)
      initial_state(%s : memref<?x?x0xf16>)
      output(%y : !f16) final_state(%s : memref<?x?x0xf16>)
  return
}

func.func @dilated_capture(%x: !f32, %w: memref<?x1x2xf32>, %o: !ints,
                           %b: memref<?xf32>, %s: memref<?x?x5xf32>, %n: !ints,
                           %y: !f32, %u: memref<?x7x?xf32>) {
  ccv.varlen_causal_conv dilation(5) state_update_capacity(7)
      input(%x : !f32) weight(%w : memref<?x1x2xf32>) offsets(%o : !ints)
      bias(%b : memref<?xf32>) initial_state(%s : memref<?x?x5xf32>)
      capture_count(%n : !ints) output(%y : !f32)
      final_state(%s : memref<?x?x5xf32>) state_update(%u : memref<?x7x?xf32>)
  return
}

func.func @many_taps(%x: !f32, %w: memref<?x1x386xf32>, %o: !ints,
                     %s: memref<?x?x385xf32>, %y: !f32) {
  ccv.varlen_causal_conv
      input(%x : !f32) weight(%w : memref<?x1x386xf32>) offsets(%o : !ints)
      initial_state(%s : memref<?x?x385xf32>)
      output(%y : !f32) final_state(%s : memref<?x?x385xf32>)
  return
}

func.func @unit_token_stride(%x: !by_time, %w: memref<?x1x2xf32>, %o: !ints,
                             %s: memref<?x?x1xf32>, %y: !by_time) {
  ccv.varlen_causal_conv
      input(%x : !by_time) weight(%w : memref<?x1x2xf32>) offsets(%o : !ints)
      initial_state(%s : memref<?x?x1xf32>)
      output(%y : !by_time) final_state(%s : memref<?x?x1xf32>)
  return
}
