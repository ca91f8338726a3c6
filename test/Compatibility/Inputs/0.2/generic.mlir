#map = affine_map<(d0, d1) -> (d0, d1)>
"builtin.module"() ({
  "func.func"() <{function_type = (tensor<2x2xf32>) -> (), sym_name = "print"}> ({
  ^bb0(%arg6: tensor<2x2xf32>):
    %18 = "arith.constant"() <{value = 0 : index}> : () -> index
    %19 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
    %20 = "vector.transfer_read"(%arg6, %18, %18, %19) <{in_bounds = [true, true], operandSegmentSizes = array<i32: 1, 2, 1, 0>, permutation_map = #map}> : (tensor<2x2xf32>, index, index, f32) -> vector<2x2xf32>
    "vector.print"(%20) <{punctuation = #vector.punctuation<newline>}> : (vector<2x2xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = () -> (), sym_name = "main"}> ({
    %0 = "arith.constant"() <{value = dense<[[1.000000e+00, 2.000000e+00], [3.000000e+00, 4.000000e+00]]> : tensor<2x2xf32>}> : () -> tensor<2x2xf32>
    %1 = "arith.constant"() <{value = dense<[[[1.000000e+01, 1.000000e+00]], [[1.000000e+02, 2.000000e+00]]]> : tensor<2x1x2xf32>}> : () -> tensor<2x1x2xf32>
    %2 = "arith.constant"() <{value = dense<[[[5.000000e+00], [6.000000e+00]]]> : tensor<1x2x1xf32>}> : () -> tensor<1x2x1xf32>
    %3 = "arith.constant"() <{value = dense<[[[1.000000e+00, 2.000000e+00, 3.000000e+00], [4.000000e+00, 5.000000e+00, 6.000000e+00]], [[7.000000e+00, 8.000000e+00, 9.000000e+00], [1.000000e+01, 1.100000e+01, 1.200000e+01]]]> : tensor<2x2x3xf32>}> : () -> tensor<2x2x3xf32>
    %4 = "arith.constant"() <{value = dense<1> : tensor<1xi32>}> : () -> tensor<1xi32>
    %5 = "arith.constant"() <{value = dense<[0, 2]> : tensor<2xi32>}> : () -> tensor<2xi32>
    %6 = "tensor.empty"() : () -> tensor<2x2xf32>
    %7:2 = "ccv.varlen_causal_conv"(%0, %1, %2, %6, %2, %0) <{activation = "none", dilation = 1 : i64, operandSegmentSizes = array<i32: 1, 1, 0, 0, 1, 0, 1, 1, 0, 1, 0, 0, 0>, state_update_capacity = 0 : i64}> ({
    ^bb0(%arg4: f32, %arg5: f32):
      %17 = "arith.mulf"(%arg4, %arg5) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "ccv.yield"(%17) : (f32) -> ()
    }, {
    ^bb0(%arg3: f32):
      "ccv.yield"(%arg3) : (f32) -> ()
    }) {ccv.schedule = #ccv.cpu_schedule<token_tile = 32, channel_block = 64, rows = 2, lanes = 16, unroll_taps = true, window = true, fma = false, decode_lanes = 32, decode_lag = 1>} : (tensor<2x2xf32>, tensor<2x1x2xf32>, tensor<1x2x1xf32>, tensor<2x2xf32>, tensor<1x2x1xf32>, tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<1x2x1xf32>)
    "func.call"(%7#0) <{callee = @print}> : (tensor<2x2xf32>) -> ()
    %8 = "arith.constant"() <{value = dense<[[[9.000000e+00], [1.000000e+00], [2.000000e+00]], [[9.000000e+00], [3.000000e+00], [4.000000e+00]]]> : tensor<2x3x1xf32>}> : () -> tensor<2x3x1xf32>
    %9 = "arith.constant"() <{value = dense<[[0.000000e+00], [1.000000e+00]]> : tensor<2x1xf32>}> : () -> tensor<2x1xf32>
    %10:2 = "ccv.varlen_causal_conv"(%0, %1, %2, %6, %2, %8, %9) <{activation = "none", delta_offset = 1 : i64, dilation = 1 : i64, group_size = 2 : i64, operandSegmentSizes = array<i32: 1, 1, 0, 0, 1, 0, 1, 1, 0, 0, 0, 1, 1>, state_update_capacity = 0 : i64}> : (tensor<2x2xf32>, tensor<2x1x2xf32>, tensor<1x2x1xf32>, tensor<2x2xf32>, tensor<1x2x1xf32>, tensor<2x3x1xf32>, tensor<2x1xf32>) -> (tensor<2x2xf32>, tensor<1x2x1xf32>)
    "func.call"(%10#0) <{callee = @print}> : (tensor<2x2xf32>) -> ()
    %11:2 = "ccv.pooled_causal_conv"(%0, %1, %5, %4, %6, %3, %0, %4) <{activation = "none", dilation = 1 : i64, operandSegmentSizes = array<i32: 1, 1, 1, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1, 1>, pad_slot = 0 : i64, state_layout = "ring", state_update_capacity = 0 : i64}> ({
    ^bb0(%arg2: f32):
      "ccv.yield"(%arg2) : (f32) -> ()
    }, {
    ^bb0(%arg0: f32, %arg1: f32):
      %16 = "arith.addf"(%arg0, %arg1) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "ccv.yield"(%16) <{on_padding}> : (f32) -> ()
    }) : (tensor<2x2xf32>, tensor<2x1x2xf32>, tensor<2xi32>, tensor<1xi32>, tensor<2x2xf32>, tensor<2x2x3xf32>, tensor<2x2xf32>, tensor<1xi32>) -> (tensor<2x2xf32>, tensor<2x2x3xf32>)
    "func.call"(%11#0) <{callee = @print}> : (tensor<2x2xf32>) -> ()
    %12 = "arith.constant"() <{value = dense<[[[2.000000e+01, 3.000000e+01]]]> : tensor<1x1x2xf32>}> : () -> tensor<1x1x2xf32>
    %13 = "ccv.commit_state"(%4, %12, %4, %3) <{pad_slot = 0 : i64}> : (tensor<1xi32>, tensor<1x1x2xf32>, tensor<1xi32>, tensor<2x2x3xf32>) -> tensor<2x2x3xf32>
    %14 = "tensor.extract_slice"(%13) <{operandSegmentSizes = array<i32: 1, 0, 0, 0>, static_offsets = array<i64: 1, 0, 1>, static_sizes = array<i64: 1, 2, 2>, static_strides = array<i64: 1, 1, 1>}> : (tensor<2x2x3xf32>) -> tensor<2x2xf32>
    "func.call"(%14) <{callee = @print}> : (tensor<2x2xf32>) -> ()
    %15 = "ccv.varlen_causal_conv_grad"(%0, %1, %2, %0, %6) <{activation = "none", dilation = 1 : i64, operandSegmentSizes = array<i32: 1, 1, 0, 0, 1, 1, 0, 1, 0, 0, 0, 0>}> {ccv.schedule = #ccv.cpu_schedule<token_tile = 96, channel_block = 32, rows = 2, lanes = 8, unroll_taps = true, window = false, fma = false>} : (tensor<2x2xf32>, tensor<2x1x2xf32>, tensor<1x2x1xf32>, tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    "func.call"(%15) <{callee = @print}> : (tensor<2x2xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

