// The schedule that a user wrote is the one that is compiled.
// REQUIRES: x86-target
// RUN: rm -rf %t && mkdir %t && cd %t

// Only `fma` decides whether there are fused multiply-adds.
// RUN: ccv-compile %s --cpu=x86-64-v3 -o cpu.o 2> cpu.log
// RUN: llvm-objdump -d cpu.o > unfused.s && grep -q vmulps unfused.s
// RUN: sed 's/fma = false/fma = true/' %s > fused.mlir
// RUN: ccv-compile fused.mlir --cpu=x86-64-v3 -o fused.o
// RUN: llvm-objdump -d fused.o > fused.s
// RUN: awk '/vfmadd/ { ++n[FILENAME] } END { exit n["fused.s"] <= n["unfused.s"] }' fused.s unfused.s
// RUN: FileCheck %s --input-file=cpu.log --check-prefix=ON-CPU --implicit-check-not=warning:

// An ONNX node keeps its schedule through the import.
// RUN: ccv-compile %s --target=cuda -o cuda.o 2> cuda.log
// RUN: llvm-strings cuda.o | FileCheck %s --check-prefix=PTX
// RUN: FileCheck %s --input-file=cuda.log --check-prefix=ON-CUDA --implicit-check-not=warning:
// PTX: .maxntid 128
// PTX: .maxntid 96
// PTX: .maxnreg 77

// A block gets no more registers than let it launch.
// RUN: sed 's/threads = 96/threads = 800/' %s > crowded.mlir
// RUN: ccv-compile crowded.mlir --target=cuda -o crowded.o 2> /dev/null
// RUN: llvm-strings crowded.o | FileCheck %s --check-prefix=CROWDED
// CROWDED: .maxntid 800
// CROWDED: .maxnreg 72

// A schedule that cannot be compiled is an error.
// RUN: sed 's/channel_block = 64/channel_block = 16384/; s/x1x2xf32/x1x99xf32/; s/x8x1xf32/x8x98xf32/' %s > deep.mlir
// RUN: %exits 1 ccv-compile deep.mlir -o deep.o 2>&1 | FileCheck %s --check-prefix=DEEP
// RUN: %exits 1 ccv-compile fused.mlir --cpu=x86-64-v2 -o old.o 2>&1 | FileCheck %s --check-prefix=FMA
// FMA: error: {{.*}} its schedule has `fma` and the CPU does not
// RUN: sed 's/ccv.schedule = #cpu/ccv.shedule = #cpu/' %s > misspelt.mlir
// RUN: %exits 1 ccv-compile misspelt.mlir -o misspelt.o 2>&1 | FileCheck %s --check-prefix=MISSPELT
// MISSPELT: error: unknown attribute 'ccv.shedule'

#cpu = #ccv.cpu_schedule<token_tile = 8, channel_block = 64, rows = 2, lanes = 8,
                         unroll_taps = true, window = true, fma = false>
#cuda = #ccv.cuda_schedule<threads = 96, rows = 2, lanes = 2, registers = 77, window = true>
!x = tensor<?x8xf32>
!w = tensor<8x1x2xf32>
!o = tensor<?xi32>
!s = tensor<?x8x1xf32>

func.func @op(%x: !x, %w: !w, %o: !o, %s: !s, %y: !x) -> (!x, !s) {
  // DEEP: deep.mlir:[[#@LINE+2]]:{{.*}} error: {{.*}} would overflow the stack
  // ON-CUDA: schedule.mlir:[[#@LINE+1]]:{{.*}} warning: this schedule is for another target
  %r:2 = ccv.varlen_causal_conv {ccv.schedule = #cpu}
      input(%x : !x) weight(%w : !w) offsets(%o : !o) initial_state(%s : !s)
      output(%y : !x) final_state(%s : !s)
  return %r#0, %r#1 : !x, !s
}

func.func @node(%x: !x, %w: !w, %o: !o, %s: !s) -> (!x, !s) {
  %none = "onnx.NoValue"() : () -> none
  // ON-CPU: schedule.mlir:[[#@LINE+1]]:{{.*}} warning: this schedule is for another target
  %r:2 = "onnx.Custom"(%x, %w, %o, %none, %s) {ccv.schedule = #cuda,
      domain_name = "com.microsoft", function_name = "VarlenCausalConvWithState"}
      : (!x, !w, !o, none, !s) -> (!x, !s)
  return %r#0, %r#1 : !x, !s
}
