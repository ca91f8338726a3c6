module {
  func.func @print(%arg0: tensor<2x2xf32>) {
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f32
    %0 = vector.transfer_read %arg0[%c0, %c0], %cst {in_bounds = [true, true]} : tensor<2x2xf32>, vector<2x2xf32>
    vector.print %0 : vector<2x2xf32>
    return
  }
  func.func @main() {
    %cst = arith.constant dense<[[1.000000e+00, 2.000000e+00], [3.000000e+00, 4.000000e+00]]> : tensor<2x2xf32>
    %cst_0 = arith.constant dense<[[[1.000000e+01, 1.000000e+00]], [[1.000000e+02, 2.000000e+00]]]> : tensor<2x1x2xf32>
    %cst_1 = arith.constant dense<[[[5.000000e+00], [6.000000e+00]]]> : tensor<1x2x1xf32>
    %cst_2 = arith.constant dense<[[[1.000000e+00, 2.000000e+00, 3.000000e+00], [4.000000e+00, 5.000000e+00, 6.000000e+00]], [[7.000000e+00, 8.000000e+00, 9.000000e+00], [1.000000e+01, 1.100000e+01, 1.200000e+01]]]> : tensor<2x2x3xf32>
    %cst_3 = arith.constant dense<1> : tensor<1xi32>
    %cst_4 = arith.constant dense<[0, 2]> : tensor<2xi32>
    %0 = tensor.empty() : tensor<2x2xf32>
    %output, %final_state = ccv.varlen_causal_conv {ccv.schedule = #ccv.cpu_schedule<token_tile = 32, channel_block = 64, rows = 2, lanes = 16, unroll_taps = true, window = true, fma = false, decode_lanes = 32, decode_lag = 1>}
        input(%cst : tensor<2x2xf32>)
        weight(%cst_0 : tensor<2x1x2xf32>)
        initial_state(%cst_1 : tensor<1x2x1xf32>)
        output(%0 : tensor<2x2xf32>)
        final_state(%cst_1 : tensor<1x2x1xf32>)
        producer(%cst : tensor<2x2xf32>) {
        ^bb0(%arg0: f32, %arg1: f32):
          %1 = arith.mulf %arg0, %arg1 : f32
          ccv.yield %1 : f32
        }
    call @print(%output) : (tensor<2x2xf32>) -> ()
    %cst_5 = arith.constant dense<[[[9.000000e+00], [1.000000e+00], [2.000000e+00]], [[9.000000e+00], [3.000000e+00], [4.000000e+00]]]> : tensor<2x3x1xf32>
    %cst_6 = arith.constant dense<[[0.000000e+00], [1.000000e+00]]> : tensor<2x1xf32>
    %output_7, %final_state_8 = ccv.varlen_causal_conv group_size(2) delta_offset(1)
        input(%cst : tensor<2x2xf32>)
        weight(%cst_0 : tensor<2x1x2xf32>)
        initial_state(%cst_1 : tensor<1x2x1xf32>)
        kernel_delta(%cst_5 : tensor<2x3x1xf32>)
        previous_mask(%cst_6 : tensor<2x1xf32>)
        output(%0 : tensor<2x2xf32>)
        final_state(%cst_1 : tensor<1x2x1xf32>)
    call @print(%output_7) : (tensor<2x2xf32>) -> ()
    %output_9, %state_pool = ccv.pooled_causal_conv state_layout("ring") pad_slot(0)
        input(%cst : tensor<2x2xf32>)
        weight(%cst_0 : tensor<2x1x2xf32>)
        offsets(%cst_4 : tensor<2xi32>)
        state_pool(%cst_2 : tensor<2x2x3xf32>)
        slots(%cst_3 : tensor<1xi32>)
        cursor(%cst_3 : tensor<1xi32>)
        output(%0 : tensor<2x2xf32>)
        consumer(%cst : tensor<2x2xf32>) {
        ^bb0(%arg0: f32, %arg1: f32):
          %1 = arith.addf %arg0, %arg1 : f32
          ccv.yield on_padding %1 : f32
        }
    call @print(%output_9) : (tensor<2x2xf32>) -> ()
    %cst_10 = arith.constant dense<[[[2.000000e+01, 3.000000e+01]]]> : tensor<1x1x2xf32>
    %state_pool_11 = ccv.commit_state pad_slot(0)
        state_pool(%cst_2 : tensor<2x2x3xf32>)
        slots(%cst_3 : tensor<1xi32>)
        state_update(%cst_10 : tensor<1x1x2xf32>)
        accepted(%cst_3 : tensor<1xi32>)
    %extracted_slice = tensor.extract_slice %state_pool_11[1, 0, 1] [1, 2, 2] [1, 1, 1] : tensor<2x2x3xf32> to tensor<2x2xf32>
    call @print(%extracted_slice) : (tensor<2x2xf32>) -> ()
    %input_grad = ccv.varlen_causal_conv_grad {ccv.schedule = #ccv.cpu_schedule<token_tile = 96, channel_block = 32, rows = 2, lanes = 8, unroll_taps = true, window = false, fma = false>}
        input(%cst : tensor<2x2xf32>)
        weight(%cst_0 : tensor<2x1x2xf32>)
        initial_state(%cst_1 : tensor<1x2x1xf32>)
        output_grad(%cst : tensor<2x2xf32>)
        input_grad(%0 : tensor<2x2xf32>)
    call @print(%input_grad) : (tensor<2x2xf32>) -> ()
    return
  }
}

