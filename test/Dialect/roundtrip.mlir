// RUN: ccv-opt %s | ccv-opt | FileCheck %s
// RUN: ccv-opt %s --mlir-print-op-generic | ccv-opt | FileCheck %s
// RUN: ccv-opt %s --emit-bytecode | ccv-opt | FileCheck %s

// CHECK-LABEL: func @every_operand
//       CHECK: %output, %final_state, %state_update = ccv.varlen_causal_conv activation("swish") dilation(2) state_update_capacity(4) {note}{{$}}
//  CHECK-NEXT:   input(%arg0 : tensor<?x?xbf16>)
//  CHECK-NEXT:   weight(%arg1 : tensor<?x1x4xf32>)
//  CHECK-NEXT:   offsets(%arg2 : tensor<?xi32>)
//  CHECK-NEXT:   bias(%arg3 : tensor<?xf32>)
//  CHECK-NEXT:   initial_state(%arg4 : tensor<?x?x6xbf16>)
//  CHECK-NEXT:   capture_count(%arg5 : tensor<?xi32>)
//  CHECK-NEXT:   output(%arg6 : tensor<?x?xbf16>)
//  CHECK-NEXT:   final_state(%arg4 : tensor<?x?x6xbf16>)
//  CHECK-NEXT:   state_update(%arg7 : tensor<?x4x?xbf16>)
func.func @every_operand(
    %x: tensor<?x?xbf16>, %w: tensor<?x1x4xf32>, %o: tensor<?xi32>,
    %b: tensor<?xf32>, %s: tensor<?x?x6xbf16>, %n: tensor<?xi32>,
    %y: tensor<?x?xbf16>, %u: tensor<?x4x?xbf16>) -> tensor<?x4x?xbf16> {
  %r:3 = ccv.varlen_causal_conv state_update_capacity(4) dilation(2) activation("swish") {note}
      input(%x : tensor<?x?xbf16>) weight(%w : tensor<?x1x4xf32>)
      offsets(%o : tensor<?xi32>) bias(%b : tensor<?xf32>)
      initial_state(%s : tensor<?x?x6xbf16>) capture_count(%n : tensor<?xi32>)
      output(%y : tensor<?x?xbf16>) final_state(%s : tensor<?x?x6xbf16>)
      state_update(%u : tensor<?x4x?xbf16>)
  return %r#2 : tensor<?x4x?xbf16>
}

// CHECK-LABEL: func @defaults_on_memrefs
//  CHECK-NEXT: {{^ *}}ccv.varlen_causal_conv{{$}}
//  CHECK-NEXT:   input(%arg0 : memref<5x8xf16, strided<[?, 1], offset: ?>>)
//  CHECK-NEXT:   weight(
//  CHECK-NEXT:   offsets(
//  CHECK-NEXT:   initial_state(%arg3 : memref<2x8x0xf16>)
//  CHECK-NEXT:   output(
//  CHECK-NEXT:   final_state(
//  CHECK-NEXT: return
func.func @defaults_on_memrefs(
    %x: memref<5x8xf16, strided<[?, 1], offset: ?>>, %w: memref<8x1x1xf16>,
    %o: memref<3xi32>, %s: memref<2x8x0xf16>, %y: memref<5x8xf16>) {
  ccv.varlen_causal_conv activation("none") dilation(1)
      input(%x : memref<5x8xf16, strided<[?, 1], offset: ?>>)
      weight(%w : memref<8x1x1xf16>) offsets(%o : memref<3xi32>)
      initial_state(%s : memref<2x8x0xf16>)
      output(%y : memref<5x8xf16>) final_state(%s : memref<2x8x0xf16>)
  return
}
