module {
  func.func @step(%arg0: memref<?x64xbf16>, %arg1: memref<64x1x4xbf16>, %arg2: memref<?x64x3xbf16>, %arg3: memref<?x64xbf16>, %arg4: memref<?x64xbf16>) {
    ccv.varlen_causal_conv activation("silu") {ccv.schedule = #ccv.cuda_schedule<threads = 64, rows = 4, lanes = 2, registers = 80, window = true, token_tile = 16, sequence_cost = 2>}
        input(%arg0 : memref<?x64xbf16>)
        weight(%arg1 : memref<64x1x4xbf16>)
        initial_state(%arg2 : memref<?x64x3xbf16>)
        output(%arg3 : memref<?x64xbf16>)
        final_state(%arg2 : memref<?x64x3xbf16>)
    ccv.varlen_causal_conv_grad activation("silu") {ccv.schedule = #ccv.cuda_schedule<threads = 96, rows = 16, lanes = 1, registers = 112, window = false>}
        input(%arg0 : memref<?x64xbf16>)
        weight(%arg1 : memref<64x1x4xbf16>)
        initial_state(%arg2 : memref<?x64x3xbf16>)
        output_grad(%arg3 : memref<?x64xbf16>)
        input_grad(%arg4 : memref<?x64xbf16>)
    return
  }
}

