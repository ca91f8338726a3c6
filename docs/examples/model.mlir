// The convolution as onnx-mlir spells it, between two elementwise ops.
!tokens = tensor<?x2xf32>
!state = tensor<1x2x1xf32>

func.func @layer(%x: !tokens, %w: tensor<2x1x2xf32>, %offsets: tensor<2xi32>,
                 %state: !state) -> (!tokens, !state) {
  %doubled = arith.addf %x, %x : !tokens
  %none = "onnx.NoValue"() {value} : () -> none
  %y, %final = "onnx.Custom"(%doubled, %w, %offsets, %none, %state)
      {domain_name = "com.microsoft", function_name = "VarlenCausalConvWithState"}
      : (!tokens, tensor<2x1x2xf32>, tensor<2xi32>, none, !state) -> (!tokens, !state)
  %negated = arith.negf %y : !tokens
  return %negated, %final : !tokens, !state
}

func.func private @printMemrefF32(tensor<*xf32> {bufferization.access = "read"})

func.func @main() {
  %rows = arith.constant dense<[[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]> : tensor<3x2xf32>
  %w = arith.constant dense<[[[10.0, 1.0]], [[100.0, 1.0]]]> : tensor<2x1x2xf32>
  %offsets = arith.constant dense<[0, 3]> : tensor<2xi32>
  %state = arith.constant dense<[[[5.0], [7.0]]]> : !state
  %x = tensor.cast %rows : tensor<3x2xf32> to !tokens
  %y, %final = call @layer(%x, %w, %offsets, %state)
      : (!tokens, tensor<2x1x2xf32>, tensor<2xi32>, !state) -> (!tokens, !state)
  %printed = tensor.cast %y : !tokens to tensor<*xf32>
  call @printMemrefF32(%printed) : (tensor<*xf32>) -> ()
  return
}
