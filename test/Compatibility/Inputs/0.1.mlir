!tokens = tensor<1x1xf32>
!weight = tensor<1x1x2xf32>
!state = tensor<1x1x2xf32>
!update = tensor<1x1x1xf32>
!one = tensor<1xi32>

func.func @print(%y: !tokens) {
  %c0 = arith.constant 0 : index
  %element = tensor.extract %y[%c0, %c0] : !tokens
  vector.print %element : f32
  return
}

func.func @main() {
  %x = arith.constant dense<2.0> : !tokens
  %w = arith.constant dense<[[[10.0, 3.0]]]> : !weight
  %b = arith.constant dense<11.0> : tensor<1xf32>
  %s = arith.constant dense<[[[5.0, 6.2]]]> : !state
  %offsets = arith.constant dense<[0, 1]> : tensor<2xi32>
  %zero = arith.constant dense<0> : !one
  %one = arith.constant dense<1> : !one
  %nowhere = arith.constant dense<-1> : !one
  %true = arith.constant dense<true> : tensor<1xi1>
  %u = tensor.empty() : !update

  %first:3 = ccv.varlen_causal_conv activation("swish") dilation(2) state_update_capacity(1)
      input(%x : !tokens) weight(%w : !weight) offsets(%offsets : tensor<2xi32>)
      bias(%b : tensor<1xf32>) initial_state(%s : !state) capture_count(%one : !one)
      output(%x : !tokens) final_state(%s : !state) state_update(%u : !update)
  call @print(%first#0) : (!tokens) -> ()

  %second:3 = ccv.pooled_causal_conv dilation(2) state_update_capacity(1)
      input(%x : !tokens) weight(%w : !weight) offsets(%offsets : tensor<2xi32>)
      bias(%b : tensor<1xf32>) state_pool(%first#1 : !state) slots(%zero : !one)
      has_initial_state(%true : tensor<1xi1>) write_slots(%nowhere : !one)
      capture_count(%one : !one) output(%x : !tokens) state_update(%u : !update)
  call @print(%second#0) : (!tokens) -> ()

  %pool = ccv.commit_state state_pool(%second#1 : !state) slots(%zero : !one)
      has_initial_state(%true : tensor<1xi1>) state_update(%second#2 : !update)
      accepted(%one : !one)
  %y = tensor.empty() : !tokens
  %four = arith.constant dense<[[[10.0, 5.0]]]> : !weight
  %third:2 = "ccv.varlen_causal_conv"(%x, %four, %offsets, %pool, %y, %pool)
      <{activation = "none", dilation = 2 : i64, state_update_capacity = 0 : i64,
        operandSegmentSizes = array<i32: 1, 1, 1, 0, 1, 0, 1, 1, 0>}>
      : (!tokens, !weight, tensor<2xi32>, !state, !tokens, !state) -> (!tokens, !state)
  call @print(%third#0) : (!tokens) -> ()

  %fourth:2 = "onnx.Custom"(%x, %w, %offsets, %b, %s)
      {domain_name = "com.microsoft", function_name = "VarlenCausalConvWithState", dilation = 2 : si64}
      : (!tokens, !weight, tensor<2xi32>, tensor<1xf32>, !state) -> (!tokens, !state)
  call @print(%fourth#0) : (!tokens) -> ()
  return
}
