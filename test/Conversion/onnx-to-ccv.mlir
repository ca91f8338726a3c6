// RUN: ccv-opt %s --convert-onnx-to-ccv --verify-diagnostics | FileCheck %s

!tokens = tensor<?x8xf16>
!weight = tensor<8x1x3xf16>
!ints = tensor<?xi32>
!state = tensor<?x8x2xf16>

// CHECK-LABEL: func @defaults
//   CHECK-NOT: onnx.
//       CHECK: %[[Y:.*]], %[[F:.*]] = ccv.varlen_causal_conv{{ *$}}
//   CHECK-NOT: bias
//       CHECK: initial_state(%arg3
//       CHECK: return %[[Y]], %[[F]]
func.func @defaults(%x: !tokens, %w: !weight, %o: !ints, %s: !state) -> (!tokens, !state) {
  %none = "onnx.NoValue"() {value} : () -> none
  %r:3 = "onnx.Custom"(%x, %w, %o, %none, %s, %none)
      {function_name = "VarlenCausalConvWithState", domain_name = "com.microsoft", onnx_node_name = "conv"}
      : (!tokens, !weight, !ints, none, !state, none) -> (!tokens, !state, none)
  return %r#0, %r#1 : !tokens, !state
}

// CHECK-LABEL: func @everything_unranked
//       CHECK: tensor.cast %arg0 : tensor<*xf16> to tensor<?x?xf16>
//       CHECK: ccv.varlen_causal_conv activation("swish") dilation(2) state_update_capacity(4)
//       CHECK: bias(%arg3
//       CHECK: capture_count(%arg2
//       CHECK: tensor.cast %state_update : tensor<?x4x?xf16> to tensor<*xf16>
func.func @everything_unranked(%x: tensor<*xf16>, %w: !weight, %o: !ints, %b: tensor<8xf16>,
                               %s: tensor<*xf16>) -> tensor<*xf16> {
  %r:3 = "onnx.Custom"(%x, %w, %o, %b, %s, %o)
      {function_name = "VarlenCausalConvWithState", domain_name = "com.microsoft",
       activation = "swish", dilation = 2 : si64, state_update_capacity = 4 : si64}
      : (tensor<*xf16>, !weight, !ints, tensor<8xf16>, tensor<*xf16>, !ints)
      -> (tensor<*xf16>, tensor<*xf16>, tensor<*xf16>)
  return %r#2 : tensor<*xf16>
}

// CHECK-LABEL: func @empty_capture
//       CHECK: %[[EMPTY:.*]] = tensor.empty({{.*}}) : tensor<?x0x8xf16>
//       CHECK: return %[[EMPTY]]
func.func @empty_capture(%x: !tokens, %w: !weight, %o: !ints, %s: !state, %none: none)
    -> tensor<?x0x8xf16> {
  %r:3 = "onnx.Custom"(%x, %w, %o, %none, %s)
      {function_name = "VarlenCausalConvWithState", domain_name = "com.microsoft"}
      : (!tokens, !weight, !ints, none, !state) -> (!tokens, !state, tensor<?x0x8xf16>)
  return %r#2 : tensor<?x0x8xf16>
}

//   CHECK-LABEL: func @not_ours
// CHECK-COUNT-3: "onnx.
func.func @not_ours(%x: !tokens) {
  %0 = "onnx.Relu"(%x) : (!tokens) -> !tokens
  %1 = "onnx.Custom"(%x) {function_name = "Gelu", domain_name = "com.microsoft"} : (!tokens) -> !tokens
  // expected-remark @below {{domain_name: expected 'com.microsoft', found 'org.other'}}
  %2 = "onnx.Custom"(%x) {function_name = "VarlenCausalConvWithState", domain_name = "org.other"} : (!tokens) -> !tokens
  return
}

!dense = tensor<2x8x5xf16>

// CHECK-LABEL: func @refused
//   CHECK-NOT: {{ccv|tensor}}.
//       CHECK: return
func.func @refused(%x: !tokens, %w: !weight, %o: !ints, %s: !state, %none: none,
                   %d: !dense, %wide: tensor<2x8x5xf64>, %image: tensor<2x8x5x5xf16>) {
  // expected-remark @below {{not converted to ccv: C5: initial_state: expected shape [B, C, P] = [?, 8, 2], found no operand}}
  %0 = "onnx.Custom"(%x, %w, %o) {function_name = "VarlenCausalConvWithState", domain_name = "com.microsoft"}
      : (!tokens, !weight, !ints) -> !tokens
  // expected-remark @below {{C1: input: expected shape [N, C], found no operand}}
  "onnx.Custom"() {function_name = "VarlenCausalConvWithState", domain_name = "com.microsoft"} : () -> ()
  // expected-remark @below {{C11: result 1: expected tensor<?x8x2xf16>, found tensor<?x8xf16>}}
  %1:2 = "onnx.Custom"(%x, %w, %o, %none, %s) {function_name = "VarlenCausalConvWithState", domain_name = "com.microsoft"}
      : (!tokens, !weight, !ints, none, !state) -> (!tokens, !tokens)
  // expected-remark @below {{ndim: expected one spatial axis, found 2}}
  %3 = "onnx.Custom"(%image, %w) {function_name = "CausalConvWithState", domain_name = "com.microsoft", ndim = 2 : si64}
      : (tensor<2x8x5x5xf16>, !weight) -> !dense
  // expected-remark @below {{input: expected rank 3}}
  %4 = "onnx.CausalConvWithState"(%image, %w) : (tensor<2x8x5x5xf16>, !weight) -> !dense
  // expected-remark @below {{C7: input: expected element type f32, f16 or bf16, found f64}}
  %5 = "onnx.CausalConvWithState"(%wide, %w) : (tensor<2x8x5xf64>, !weight) -> !dense
  // expected-remark @below {{C8: activation}}
  %6 = "onnx.CausalConvWithState"(%d, %w) {activation = "relu"} : (!dense, !weight) -> !dense
  // expected-remark @below {{dilation: expected an integer, found "2"}}
  %7 = "onnx.CausalConvWithState"(%d, %w) {dilation = "2"} : (!dense, !weight) -> !dense
  // expected-remark @below {{unknown attribute 'stride'}}
  %8 = "onnx.CausalConvWithState"(%d, %w) {stride = 2} : (!dense, !weight) -> !dense
  // expected-remark @below {{expected at most 4 operands and 3 results, found 5 and 1}}
  %9 = "onnx.CausalConvWithState"(%d, %w, %none, %none, %d) : (!dense, !weight, none, none, !dense) -> !dense
  // expected-remark @below {{C12: group_size: expected 1 without kernel_delta or tap_delta, found 4}}
  %10 = "onnx.Custom"(%x, %w, %o, %none, %s) {function_name = "VarlenCausalConvWithState", domain_name = "com.microsoft",
      group_size = 4 : si64} : (!tokens, !weight, !ints, none, !state) -> !tokens
  // expected-remark @below {{C12: kernel_delta: expected shape [N, J, C / g] = [?, ?, 8], found [?, 8, 2]}}
  %11 = "onnx.Custom"(%x, %w, %o, %none, %s, %none, %s, %x) {function_name = "VarlenCausalConvWithState", domain_name = "com.microsoft"}
      : (!tokens, !weight, !ints, none, !state, none, !state, !tokens) -> !tokens
  return
}

// ONNX Runtime 1.32's attributes and inputs at their defaults, and hip-ep's return.
//   CHECK-LABEL: func @newer_defaults
//     CHECK-NOT: onnx.
// CHECK-COUNT-2: ccv.varlen_causal_conv
//     CHECK-NOT: onnx.
//         CHECK: tensor.cast {{.*}} to tensor<?x?xf16>
//    CHECK-NEXT: {{^ *}}return
func.func @newer_defaults(%x: !tokens, %w: !weight, %o: !ints, %s: !state, %d: !dense)
    -> (tensor<?x?xf16>, !dense) {
  %none = "onnx.NoValue"() {value} : () -> none
  %y, %f = "onnx.Custom"(%x, %w, %o, %none, %s, %none, %none, %none) {domain_name = "com.microsoft",
      function_name = "VarlenCausalConvWithState", group_size = 1 : si64, delta_offset = 0 : si64}
      : (!tokens, !weight, !ints, none, !state, none, none, none) -> (!tokens, !state)
  %r:3 = "onnx.Custom"(%d, %w) {domain_name = "com.microsoft", function_name = "CausalConvWithState",
      input_channel_offset = 0 : si64, input_channels = 0 : si64, state_channels_last = -1 : si64,
      state_length = 0 : si64, state_update_capacity = 0 : si64, state_window = 0 : si64}
      : (!dense, !weight) -> (!dense, none, none)
  "onnx.Return"(%y, %r#0) : (!tokens, !dense) -> ()
}

// CHECK-LABEL: func @still_for_an_onnx_compiler
//       CHECK: "onnx.Return"
func.func @still_for_an_onnx_compiler(%x: !tokens) -> !tokens {
  %0 = "onnx.Relu"(%x) : (!tokens) -> !tokens
  "onnx.Return"(%0) : (!tokens) -> ()
}
