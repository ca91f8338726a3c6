// RUN: ccv-opt %s --convert-onnx-to-ccv --verify-diagnostics | FileCheck %s

!x = !torch.vtensor<[16,32],f32>
!w = !torch.vtensor<[32,4],f32>
!s = !torch.vtensor<[2,32,6],f32>
!u = !torch.vtensor<[2,0,32],f32>
!n = !torch.none
!i = !torch.int

// With no offsets and no state, but a gate, a dilation and weights of [C, K].
// CHECK-LABEL: @dense
// CHECK-NOT: torch.constant
// CHECK: %[[ZEROS:.*]] = linalg.fill {{.*}} -> tensor<2x32x6xf32>
// CHECK: ccv.varlen_causal_conv activation("silu") dilation(2)
// CHECK: weight({{.*}} : tensor<32x1x4xf32>)
// CHECK-NEXT: initial_state(%[[ZEROS]]
// CHECK: arith.mulf
func.func @dense(%x: !x, %w: !w) -> (!x, !s) {
  %n = "torch.constant.none"() : () -> !n
  %a = "torch.constant.str"() <{value = "silu"}> : () -> !torch.str
  %0 = "torch.constant.int"() <{value = 0 : i64}> : () -> !i
  %1 = "torch.constant.int"() <{value = 1 : i64}> : () -> !i
  %2 = "torch.constant.int"() <{value = 2 : i64}> : () -> !i
  %8 = "torch.constant.int"() <{value = 8 : i64}> : () -> !i
  %r:3 = "torch.operator"(%x, %w, %n, %n, %n, %n, %a, %2, %0, %8, %n, %x, %n, %n, %n, %1, %0)
      <{name = "torch.ccv.varlen_causal_conv"}>
      : (!x, !w, !n, !n, !n, !n, !torch.str, !i, !i, !i, !n, !x, !n, !n, !n, !i, !i) -> (!x, !s, !u)
  return %r#0, %r#1 : !x, !s
}

// CHECK-LABEL: @deltas
// CHECK: ccv.varlen_causal_conv dilation(2) group_size(8)
// CHECK: tap_delta({{.*}} : tensor<16x4x4xf32>)
func.func @deltas(%x: !x, %w: !w, %d: !torch.vtensor<[16,4,4],f32>) -> !x {
  %n = "torch.constant.none"() : () -> !n
  %a = "torch.constant.str"() <{value = "none"}> : () -> !torch.str
  %0 = "torch.constant.int"() <{value = 0 : i64}> : () -> !i
  %2 = "torch.constant.int"() <{value = 2 : i64}> : () -> !i
  %8 = "torch.constant.int"() <{value = 8 : i64}> : () -> !i
  %r:3 = "torch.operator"(%x, %w, %n, %n, %n, %n, %a, %2, %0, %8, %n, %n, %n, %n, %n, %8, %0, %d)
      <{name = "torch.ccv.varlen_causal_conv"}>
      : (!x, !w, !n, !n, !n, !n, !torch.str, !i, !i, !i, !n, !n, !n, !n, !n, !i, !i,
         !torch.vtensor<[16,4,4],f32>) -> (!x, !s, !u)
  return %r#0 : !x
}

func.func @refused(%x: !x, %w: !w, %d: !i) {
  %n = "torch.constant.none"() : () -> !n
  %a = "torch.constant.str"() <{value = "silu"}> : () -> !torch.str
  %0 = "torch.constant.int"() <{value = 0 : i64}> : () -> !i
  %1 = "torch.constant.int"() <{value = 1 : i64}> : () -> !i
  %5 = "torch.constant.int"() <{value = 5 : i64}> : () -> !i
  // expected-remark @below {{not converted to ccv: dilation: expected a constant integer}}
  %r:3 = "torch.operator"(%x, %w, %n, %n, %n, %n, %a, %d, %0, %1, %n, %n, %n, %n, %n, %1, %0)
      <{name = "torch.ccv.varlen_causal_conv"}>
      : (!x, !w, !n, !n, !n, !n, !torch.str, !i, !i, !i, !n, !n, !n, !n, !n, !i, !i) -> (!x, !s, !u)
  // expected-remark @below {{not converted to ccv: C3}}
  %t:3 = "torch.operator"(%x, %w, %n, %n, %n, %n, %a, %1, %0, %5, %n, %n, %n, %n, %n, %1, %0)
      <{name = "torch.ccv.varlen_causal_conv"}>
      : (!x, !w, !n, !n, !n, !n, !torch.str, !i, !i, !i, !n, !n, !n, !n, !n, !i, !i) -> (!x, !s, !u)
  // expected-remark @below {{expected 18 operands, found 2}}
  %u = "torch.operator"(%x, %w) <{name = "torch.ccv.varlen_causal_conv"}> : (!x, !w) -> !x
  // expected-remark @below {{only varlen_causal_conv is imported}}
  "torch.operator"(%x) <{name = "torch.ccv.commit_state"}> : (!x) -> ()
  return
}
