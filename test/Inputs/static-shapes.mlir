// Static sizes fold deep into the emitted slices, which must still verify when
// an operand is smaller than a tile.

func.func @no_tokens(%x: tensor<0x3xf16>, %w: tensor<3x1x4xf16>, %o: tensor<2xi32>,
                     %s: tensor<1x3x3xf16>, %n: tensor<1xi32>, %y: tensor<0x3xf16>,
                     %u: tensor<1x2x3xf16>) -> (tensor<1x3x3xf16>, tensor<1x2x3xf16>) {
  %r:3 = ccv.varlen_causal_conv state_update_capacity(2)
      input(%x : tensor<0x3xf16>) weight(%w : tensor<3x1x4xf16>)
      offsets(%o : tensor<2xi32>) initial_state(%s : tensor<1x3x3xf16>)
      capture_count(%n : tensor<1xi32>) output(%y : tensor<0x3xf16>)
      final_state(%s : tensor<1x3x3xf16>) state_update(%u : tensor<1x2x3xf16>)
  return %r#1, %r#2 : tensor<1x3x3xf16>, tensor<1x2x3xf16>
}

func.func @one_token(%x: memref<1x17xbf16>, %w: memref<17x1x9xbf16>, %o: memref<2xi32>,
                     %s: memref<1x17x16xbf16>, %y: memref<1x17xbf16>) {
  ccv.varlen_causal_conv dilation(2)
      input(%x : memref<1x17xbf16>) weight(%w : memref<17x1x9xbf16>)
      offsets(%o : memref<2xi32>) initial_state(%s : memref<1x17x16xbf16>)
      output(%y : memref<1x17xbf16>) final_state(%s : memref<1x17x16xbf16>)
  return
}

func.func @dynamic_history(%x: memref<?x?xf32>, %w: memref<?x?x3xf32>, %o: memref<?xi32>,
                           %s: memref<?x?x?xf32>, %y: memref<2x1xf32>) {
  ccv.varlen_causal_conv
      input(%x : memref<?x?xf32>) weight(%w : memref<?x?x3xf32>)
      offsets(%o : memref<?xi32>) initial_state(%s : memref<?x?x?xf32>)
      output(%y : memref<2x1xf32>) final_state(%s : memref<?x?x?xf32>)
  return
}
