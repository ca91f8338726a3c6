// The tutorial's convolution: three taps of f32, for any number of channels.
func.func @conv(%x: memref<?x?xf32>, %w: memref<?x1x3xf32>, %offsets: memref<?xi32>,
                %state: memref<?x?x2xf32>, %y: memref<?x?xf32>) {
  ccv.varlen_causal_conv
      input(%x : memref<?x?xf32>)
      weight(%w : memref<?x1x3xf32>)
      offsets(%offsets : memref<?xi32>)
      initial_state(%state : memref<?x?x2xf32>)
      output(%y : memref<?x?xf32>)
      final_state(%state : memref<?x?x2xf32>)
  return
}
