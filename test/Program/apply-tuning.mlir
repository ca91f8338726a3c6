// RUN: rm -rf %t.kernels && split-file %s %t.kernels
// DEFINE: %{apply} = %own_cache ccv-opt %t.kernels/ops.mlir
// RUN: %{apply} --ccv-apply-tuning=cpu=haswell 2> %t.log | FileCheck %s
// RUN: FileCheck %s --check-prefix=WARN --input-file=%t.log

// The pipelines read the file too. Another target has no use for these lines.
// RUN: %{apply} --ccv-cuda-pipeline=format=nvvm | FileCheck %s --check-prefix=CUDA
// CUDA: nvvm.maxnreg = 77
// RUN: %{apply} --ccv-apply-tuning=cpu=x86-64 | FileCheck %s --check-prefix=OTHER
// OTHER-NOT: scf.if

// So does a file from Windows.
// RUN: %{apply} --ccv-apply-tuning=cpu=haswell -o %t.expected
// RUN: sed -i -e 's/$/\r/' -e '1s/^/\xef\xbb\xbf/' %t.kernels/tuning.txt
// RUN: %{apply} --ccv-apply-tuning=cpu=haswell | diff - %t.expected

//--- tuning.txt
x86-64-v3 decode varlen_causal_conv f32 taps=2 width=1 = #ccv.cpu_schedule<token_tile = 11, channel_block = 64, rows = 1, lanes = 8, unroll_taps = true, window = true, fma = true, decode_lanes = 8>
# A comment, and a line that a later one replaces.
x86-64-v3 prefill varlen_causal_conv f32 taps=2 width=1 = #ccv.cpu_schedule<token_tile = 21, channel_block = 64, rows = 1, lanes = 8, unroll_taps = true, window = true, fma = true>
x86-64-v3  prefill varlen_causal_conv f32 taps=2 width=1 = #ccv.cpu_schedule<token_tile = 22, channel_block = 64, rows = 1, lanes = 8, unroll_taps = true, window = true, fma = true>
sm_90 prefill varlen_causal_conv f32 taps=2 width=1 = #ccv.cuda_schedule<threads = 64, rows = 4, lanes = 1, registers = 77, window = true>
x86-64-v3 decode varlen_causal_conv f32 taps=2 width=1 activation=silu = #ccv.cpu_schedule<token_tile = 31, channel_block = 64, rows = 1, lanes = 8, unroll_taps = true, window = true, fma = false>
x86-64-v3 prefill varlen_causal_conv f32 taps=2 width=1 activation=silu = #ccv.cpu_schedule<token_tile = 32, channel_block = 16384, rows = 1, lanes = 8, unroll_taps = true, window = true, fma = true>
x86-64-v3 decode varlen_causal_conv f32 taps=2 width=1 bias = #ccv.cpu_schedule<rows = 1>

x86-64-v3 half a line
x86-64-v3 Prefill varlen_causal_conv f32 taps=2 width=1 = #ccv.cpu_schedule<>

//--- ops.mlir
// WARN: tuning.txt:10: expected KERNEL = SCHEDULE
// WARN: tuning.txt:11: expected TARGET PHASE OP TYPE
!x = memref<?x64xf32>
!w = memref<64x1x2xf32>
!s = memref<2x64x1xf32>

// CHECK-LABEL: @either
// CHECK: %[[FEW:.*]] = arith.cmpi sle, %{{.*}}, %c16
// CHECK: scf.if %[[FEW]]
// CHECK: token_tile = 11,
// CHECK: else
// CHECK: token_tile = 22,
func.func @either(%x: !x, %w: !w, %s: !s, %y: !x) {
  ccv.varlen_causal_conv input(%x : !x) weight(%w : !w) initial_state(%s : !s)
      output(%y : !x) final_state(%s : !s)
  return
}

// CHECK-LABEL: @prefill
// CHECK-NOT: scf.if
// CHECK: token_tile = 22,
func.func @prefill(%x: memref<18x64xf32>, %w: !w, %s: !s, %y: memref<18x64xf32>) {
  ccv.varlen_causal_conv input(%x : memref<18x64xf32>) weight(%w : !w) initial_state(%s : !s)
      output(%y : memref<18x64xf32>) final_state(%s : !s)
  return
}

// WARN: decode {{.*}} activation=silu' is ignored: its `fma` would change results
// WARN: prefill {{.*}} activation=silu' is ignored: it would take too much of the stack
// WARN: decode {{.*}} bias' is ignored: {{.*}}missing required parameter
// CHECK-LABEL: @misfits
// CHECK-NOT: ccv.schedule
func.func @misfits(%x: !x, %w: !w, %b: memref<64xf32>, %s: !s, %y: !x) {
  ccv.varlen_causal_conv activation("swish") input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%y : !x) final_state(%s : !s)
  ccv.varlen_causal_conv input(%x : !x) weight(%w : !w) bias(%b : memref<64xf32>)
      initial_state(%s : !s) output(%y : !x) final_state(%s : !s)
  return
}
