// Generic text has a size for each operand that its version knew. These are the
// sizes of version 0.1, and a list that is shorter still.
// RUN: ccv-opt %s | FileCheck %s
// RUN: sed 's/1, 1, 0>/1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0>/' %s \
// RUN:   | not ccv-opt 2>&1 | FileCheck %s --check-prefix=LONG
// LONG: size mismatch

!x = memref<?x8xf32>
!w = memref<8x1x4xf32>
!i = memref<?xi32>
!s = memref<?x8x3xf32>
func.func @f(%x: !x, %w: !w, %o: !i, %slots: !i, %s: !s, %y: !x) {
  // CHECK:      ccv.varlen_causal_conv
  // CHECK:      initial_state(%arg4
  // CHECK-NEXT: output(%arg5
  "ccv.varlen_causal_conv"(%x, %w, %o, %s, %y, %s)
      <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 1, 0, 1, 1, 0>}>
      : (!x, !w, !i, !s, !x, !s) -> ()
  // CHECK:      ccv.pooled_causal_conv
  // CHECK:      slots(%arg3
  // CHECK-NEXT: output(%arg5
  "ccv.pooled_causal_conv"(%x, %w, %o, %slots, %y, %s)
      <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 1, 0, 0, 0, 1, 1, 0>}>
      : (!x, !w, !i, !i, !x, !s) -> ()
  // CHECK:      ccv.varlen_causal_conv
  // CHECK:      final_state(%arg4
  // CHECK-NEXT: ccv.varlen_causal_conv
  "ccv.varlen_causal_conv"(%x, %w, %o, %s, %y, %s)
      <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 1, 0, 1, 1>}>
      : (!x, !w, !i, !s, !x, !s) -> ()
  // Older bytecode, and programs that build ops by name, give an attribute.
  // CHECK:      final_state(%arg4
  // CHECK-NEXT: return
  "ccv.varlen_causal_conv"(%x, %w, %o, %s, %y, %s)
      {operandSegmentSizes = array<i32: 1, 1, 1, 0, 1, 0, 1, 1, 0>}
      : (!x, !w, !i, !s, !x, !s) -> ()
  return
}
