// REQUIRES: x86-target, aarch64-target

// RUN: ccv-opt %s --ccv-cpu-choose-schedule=cpu=x86-64-v3 --mlir-print-local-scope \
// RUN:   | FileCheck %s --check-prefix=AVX2
// RUN: ccv-opt %s --ccv-cpu-choose-schedule='cpu=x86-64-v4 scratch-kib=56' --mlir-print-local-scope \
// RUN:   | FileCheck %s --check-prefix=SMALL

// A strip moves whole registers, even where its shape is larger than an operand's.
// RUN: ccv-opt %s --ccv-cpu-pipeline=cpu=x86-64-v3 | FileCheck %s
// RUN: ccv-opt %s --ccv-cpu-pipeline=cpu=x86-64-v4 | FileCheck %s
// RUN: ccv-opt %s --ccv-cpu-pipeline=cpu=neoverse-n1 | FileCheck %s
// CHECK: llvm.shufflevector
// CHECK: llvm.intr.prefetch

!rows = memref<?x?xbf16>
!columns = memref<?x?xbf16, strided<[1, ?]>>
!w = memref<?x1x4xbf16>
!s = memref<?x?x3xbf16>

// AVX2-LABEL: func @bands
// AVX2: <channel_block = 1024, rows = 3, lanes = 16, fma = true>
func.func @bands(%x: !rows, %w: !w, %s: !s, %dy: !rows, %dx: !rows) {
  ccv.varlen_causal_conv_grad input(%x : !rows) weight(%w : !w) initial_state(%s : !s)
      output_grad(%dy : !rows) input_grad(%dx : !rows)
  return
}

// AVX2-LABEL: func @adjacent_tokens
// AVX2: <channel_block = 64, rows = 4, lanes = 16, fma = true, strip_kib = 90>
func.func @adjacent_tokens(%x: !columns, %w: !w, %s: !s, %dy: !columns, %dx: !columns) {
  ccv.varlen_causal_conv_grad activation("silu") input(%x : !columns) weight(%w : !w)
      initial_state(%s : !s) output_grad(%dy : !columns) input_grad(%dx : !columns)
  return
}

!few = memref<5x3xf32, strided<[1, 5]>>
!long = memref<3x1x128xf32>
!wide = memref<1x3x127xf32>

// AVX2-LABEL: func @long_filter
// AVX2: rows = 6, lanes = 16, fma = true, strip_kib = 90>
// SMALL-LABEL: func @long_filter
// SMALL: rows = 12, lanes = 8, fma = true, strip_kib = 50>
func.func @long_filter(%x: !few, %w: !long, %s: !wide, %dy: !few, %dx: !few, %dw: !long) {
  ccv.varlen_causal_conv_grad input(%x : !few) weight(%w : !long) initial_state(%s : !wide)
      output_grad(%dy : !few) input_grad(%dx : !few) weight_grad(%dw : !long)
  return
}
