// RUN: ccv-opt %s --ccv-check-rules | FileCheck %s

// test/Dialect/runtime-verification.mlir runs such assertions.

!x = memref<?x?xf32>
!w = memref<8x1x2xf32>
!s = memref<?x8x1xf32>

// The sizes come first, since the rules read the buffers.
// CHECK-LABEL: func @dynamic
//       CHECK: cf.assert %{{.*}}, "C{{[0-9]+}}:
//       CHECK: cf.assert %{{.*}}, "R1: offsets
//       CHECK: cf.assert %{{.*}}, "R3: offsets
//       CHECK: scf.for
//       CHECK:   cf.assert %{{.*}}, "R2: offsets
//       CHECK: ccv.varlen_causal_conv
//   CHECK-NOT: cf.assert
func.func @dynamic(%x: !x, %w: !w, %o: memref<?xi32>, %s: !s, %y: !x) {
  ccv.varlen_causal_conv input(%x : !x) weight(%w : !w) offsets(%o : memref<?xi32>)
      initial_state(%s : !s) output(%y : !x) final_state(%s : !s)
  return
}

!rows = memref<6x8xf32>
!states = memref<2x8x1xf32>

// The verifier has seen these sizes.
// CHECK-LABEL: func @static
//   CHECK-NOT: cf.assert %{{.*}}, "C
//       CHECK: ccv.varlen_causal_conv
func.func @static(%x: !rows, %w: !w, %s: !states, %y: !rows) {
  ccv.varlen_causal_conv input(%x : !rows) weight(%w : !w) initial_state(%s : !states)
      output(%y : !rows) final_state(%s : !states)
  return
}
