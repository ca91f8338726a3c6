// RUN: ccv-opt %s --convert-onnx-to-ccv --verify-diagnostics | FileCheck %s
// RUN: ccv-opt %s --convert-onnx-to-ccv --verify-diagnostics | sed '/func @in_torch/,/^  }/d; /func @refused/,/^  }/d' \
// RUN:   | ccv-opt --ccv-bufferize | FileCheck %s --check-prefix=VIEWS

!weight = tensor<8x1x3xf16>
!tokens = tensor<2x?x8xf16>

// The kernel works on the arguments and the results themselves.
// CHECK-LABEL: func @slice_and_layout
//       CHECK: %[[SLICE:.*]] = tensor.extract_slice %{{.*}}[0, 3] [%{{.*}}, 8] [1, 1] : tensor<?x20xf16>
//       CHECK: ccv.varlen_causal_conv
//  CHECK-NEXT:   input(%[[SLICE]] :
//       CHECK:   initial_state(%arg2 :
//       CHECK: return %{{.*}}, %final_state
// VIEWS-LABEL: func @slice_and_layout
//   VIEWS-NOT: {{copy|linalg.transpose}}
//       VIEWS: input(%{{.*}} : memref<?x8xf16, strided<[20, 1], offset: 3>>)
//   VIEWS-NOT: {{copy|linalg.transpose}}
//       VIEWS: return
func.func @slice_and_layout(%x: tensor<2x?x20xf16>, %w: !weight, %s: tensor<2x8x2xf16>)
    -> (!tokens, tensor<2x8x2xf16>) {
  %none = "onnx.NoValue"() : () -> none
  %y, %f = "onnx.Custom"(%x, %w, %none, %s) {domain_name = "com.microsoft", function_name = "CausalConvWithState",
      channels_last = 1 : si64, input_channel_offset = 3 : si64, input_channels = 8 : si64, state_channels_last = 0 : si64}
      : (tensor<2x?x20xf16>, !weight, none, tensor<2x8x2xf16>) -> (!tokens, tensor<2x8x2xf16>)
  return %y, %f : !tokens, tensor<2x8x2xf16>
}

// The pool is a copy, so no bufferization overwrites the argument.
// CHECK-LABEL: func @long_state
//       CHECK: %[[POOL:.*]] = linalg.copy ins(%arg2 :
//       CHECK: ccv.pooled_causal_conv
//       CHECK:   state_pool(%[[POOL]] : tensor<2x8x5xf16>)
func.func @long_state(%x: !tokens, %w: !weight, %s: tensor<2x8x5xf16>) -> (!tokens, tensor<2x8x5xf16>) {
  %none = "onnx.NoValue"() : () -> none
  %y, %f = "onnx.CausalConvWithState"(%x, %w, %none, %s) {channels_last = 1, state_channels_last = 0, state_length = 5}
      : (!tokens, !weight, none, tensor<2x8x5xf16>) -> (!tokens, tensor<2x8x5xf16>)
  return %y, %f : !tokens, tensor<2x8x5xf16>
}

// CHECK-LABEL: func @neither_longer_nor_captured
//       CHECK: ccv.varlen_causal_conv{{ *$}}
//   CHECK-NOT: capture_count
//       CHECK: return
func.func @neither_longer_nor_captured(%x: !tokens, %w: !weight) -> !tokens {
  %y = "onnx.CausalConvWithState"(%x, %w) {channels_last = 1, state_length = 2, state_update_capacity = 4}
      : (!tokens, !weight) -> !tokens
  return %y : !tokens
}

// The op keeps P + W - 1 samples, of which each slot is a part.
// CHECK-LABEL: func @window
//       CHECK: tensor.extract_slice %arg2[3, 0, 0, 0] [1, 2, 2, 8]
//       CHECK: ccv.pooled_causal_conv
//       CHECK:   state_pool(%{{.*}} : tensor<2x8x5xf16>)
//       CHECK: %[[SLOTS:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<4x2x2x8xf16>)
//       CHECK: return %{{.*}}, %[[SLOTS]]
func.func @window(%x: !tokens, %w: !weight, %s: tensor<4x2x2x8xf16>) -> (!tokens, tensor<4x2x2x8xf16>) {
  %none = "onnx.NoValue"() : () -> none
  %y, %f = "onnx.CausalConvWithState"(%x, %w, %none, %s) {channels_last = 1, state_window = 4}
      : (!tokens, !weight, none, tensor<4x2x2x8xf16>) -> (!tokens, tensor<4x2x2x8xf16>)
  return %y, %f : !tokens, tensor<4x2x2x8xf16>
}

!x = !torch.vtensor<[?,?,20],f16>
!y = !torch.vtensor<[?,?,8],f16>
!w = !torch.vtensor<[8,1,3],f16>

// Results whose types the model does not state get them.
// CHECK-LABEL: func @in_torch
//       CHECK: ccv.pooled_causal_conv state_update_capacity(4)
//       CHECK: from_builtin_tensor{{.*}} !torch.vtensor<[?,?,8],f16>
//       CHECK: from_builtin_tensor{{.*}} !torch.vtensor<[?,8,5],f16>
//       CHECK: from_builtin_tensor{{.*}} !torch.vtensor<[?,4,8],f16>
func.func @in_torch(%x: !x, %w: !w) -> !y {
  %0:3 = torch.operator "onnx.CausalConvWithState"(%x, %w) {torch.onnx.channels_last = 1 : si64,
      torch.onnx.input_channel_offset = 12 : si64, torch.onnx.input_channels = 8 : si64,
      torch.onnx.state_channels_last = 0 : si64, torch.onnx.state_length = 5 : si64,
      torch.onnx.state_update_capacity = 4 : si64} : (!x, !w) -> (!torch.none, !torch.none, !torch.none)
  %1 = torch.operator "onnx.Other"(%0#0, %0#1, %0#2) : (!torch.none, !torch.none, !torch.none) -> !y
  return %1 : !y
}

!first = tensor<2x8x5xf16>
!state = tensor<2x2x8xf16>
!any = tensor<*xf16>

// CHECK-LABEL: func @refused
//   CHECK-NOT: {{ccv|tensor}}.
//       CHECK: return
func.func @refused(%x: !tokens, %first: !first, %deep: tensor<2x5x2x4xf16>, %w: !weight, %s: !state, %none: none,
                   %slots: tensor<3x2x2x8xf16>) {
  // expected-remark @below {{channels_last: expected 0 or 1, found 2}}
  "onnx.CausalConvWithState"(%x, %w) {channels_last = 2} : (!tokens, !weight) -> !any
  // expected-remark @below {{state_channels_last: expected -1 to 1, found 2}}
  "onnx.CausalConvWithState"(%x, %w) {channels_last = 1, state_channels_last = 2} : (!tokens, !weight) -> !any
  // expected-remark @below {{state_length: expected 0 to 65536, found 65537}}
  "onnx.CausalConvWithState"(%x, %w) {channels_last = 1, state_length = 65537} : (!tokens, !weight) -> !any
  // expected-remark @below {{state_update_capacity: expected 0 to 8, found 9}}
  "onnx.CausalConvWithState"(%x, %w) {channels_last = 1, state_update_capacity = 9} : (!tokens, !weight) -> !any
  // expected-remark @below {{state_channels_last: expected channels_last = 1, found 0}}
  "onnx.CausalConvWithState"(%first, %w) {state_channels_last = 0} : (!first, !weight) -> !any
  // expected-remark @below {{state_length: expected an input of rank 3, found 4}}
  "onnx.CausalConvWithState"(%deep, %w) {channels_last = 1, state_length = 2} : (tensor<2x5x2x4xf16>, !weight) -> !any
  // expected-remark @below {{state_length: expected at least (K - 1) * dilation = 4, found 3}}
  "onnx.CausalConvWithState"(%x, %w) {channels_last = 1, dilation = 2, state_length = 3} : (!tokens, !weight) -> !any
  // expected-remark @below {{input_channel_offset: expected 0 without input_channels, found 1}}
  "onnx.CausalConvWithState"(%x, %w) {channels_last = 1, input_channel_offset = 1} : (!tokens, !weight) -> !any
  // expected-remark @below {{input_channel_offset + input_channels: expected at most the input's 8 channels, found 1 + 8}}
  "onnx.CausalConvWithState"(%x, %w) {channels_last = 1, input_channel_offset = 1, input_channels = 8}
      : (!tokens, !weight) -> !any
  // expected-remark @below {{input_channels: expected the weight's 8 channels, found 7}}
  "onnx.CausalConvWithState"(%x, %w) {channels_last = 1, input_channels = 7} : (!tokens, !weight) -> !any
  // expected-remark @below {{past_state: expected tensor<2x8x3xf16> with state_channels_last = 0 and state_length = 3, found tensor<2x2x8xf16>}}
  "onnx.CausalConvWithState"(%x, %w, %none, %s) {channels_last = 1, state_channels_last = 0, state_length = 3}
      : (!tokens, !weight, none, !state) -> !any
  // expected-remark @below {{state_update: expected no such result, since state_update_capacity is 0}}
  "onnx.CausalConvWithState"(%x, %w) {channels_last = 1} : (!tokens, !weight) -> (!any, !any, !any)
  // expected-remark @below {{C11: result 2: expected tensor<2x3x8xf16>, found tensor<2x2x8xf16>}}
  "onnx.CausalConvWithState"(%x, %w) {channels_last = 1, state_update_capacity = 3}
      : (!tokens, !weight) -> (!any, !any, !state)
  // expected-remark @below {{state_window: expected 0 to 8, found 9}}
  "onnx.CausalConvWithState"(%first, %w) {state_window = 9} : (!first, !weight) -> !any
  // expected-remark @below {{state_update_capacity: expected state_window = 0, found 2}}
  "onnx.CausalConvWithState"(%x, %w) {channels_last = 1, state_update_capacity = 2, state_window = 2}
      : (!tokens, !weight) -> !any
  // expected-remark @below {{past_state: expected rank 4 with state_window = 2, found tensor<2x2x8xf16>}}
  "onnx.CausalConvWithState"(%x, %w, %none, %s) {channels_last = 1, state_window = 2} : (!tokens, !weight, none, !state) -> !any
  // expected-remark @below {{past_state: expected tensor<2x2x?x8xf16> with state_window = 2, found tensor<3x2x2x8xf16>}}
  "onnx.CausalConvWithState"(%x, %w, %none, %slots) {channels_last = 1, state_window = 2}
      : (!tokens, !weight, none, tensor<3x2x2x8xf16>) -> !any
  // expected-remark @below {{state_window: expected (K - 1) * dilation + state_window - 1 of at most 65536, found 65537}}
  "onnx.CausalConvWithState"(%first, %w) {dilation = 32768, state_window = 2} : (!first, !weight) -> !any
  return
}
