// One Qwen3.5 layer's convolution, with its state updated in place.
func.func @conv(%x: memref<?x8192xbf16>, %w: memref<8192x1x4xbf16>,
                %offsets: memref<?xi32>, %state: memref<?x8192x3xbf16>,
                %y: memref<?x8192xbf16>) {
  ccv.varlen_causal_conv activation("silu")
      input(%x : memref<?x8192xbf16>)
      weight(%w : memref<8192x1x4xbf16>)
      offsets(%offsets : memref<?xi32>)
      initial_state(%state : memref<?x8192x3xbf16>)
      output(%y : memref<?x8192xbf16>)
      final_state(%state : memref<?x8192x3xbf16>)
  return
}
