// REQUIRES: x86-target
// DEFINE: %{compile} = mlir-translate --mlir-to-llvmir | llc -mtriple=x86_64-linux-gnu
// RUN: ccv-opt %s --ccv-cpu-move-bf16-as-integers -o %t
// RUN: FileCheck %s --input-file=%t
// RUN: cat %t | %{compile} | FileCheck %s --check-prefix=MOVED

// LLVM widens a bf16 that passes from block to block, and calls a library to round it
// back. Once this fails, delete the pass.
// RUN: cat %s | %{compile} | FileCheck %s --check-prefix=UPSTREAM

//    CHECK-LABEL: func @across_blocks
//          CHECK: %[[BITS:.*]] = llvm.load %arg1 : !llvm.ptr -> i16
//     CHECK-NEXT: llvm.br ^bb2(%[[BITS]] : i16)
//          CHECK: llvm.store %{{.*}}, %arg2 : i16
//    MOVED-LABEL: across_blocks:
//      MOVED-NOT: call
// UPSTREAM-LABEL: across_blocks:
//       UPSTREAM: call{{.*}} __truncsfbf2
llvm.func @across_blocks(%loads: i1, %from: !llvm.ptr, %to: !llvm.ptr) {
  %zero = llvm.mlir.constant(0.0 : bf16) : bf16
  llvm.cond_br %loads, ^load, ^store(%zero : bf16)
^load:
  %loaded = llvm.load %from : !llvm.ptr -> bf16
  llvm.br ^store(%loaded : bf16)
^store(%x: bf16):
  llvm.store %x, %to : bf16, !llvm.ptr
  llvm.return
}

// A caller passes f16 in the same register as bf16. What computes still gets bf16.
//    CHECK-LABEL: func @argument(%arg0: f16) -> f32
//     CHECK-NEXT: %[[X:.*]] = llvm.bitcast %arg0 : f16 to bf16
//     CHECK-NEXT: llvm.fpext %[[X]] : bf16 to f32
//    MOVED-LABEL: argument:
// UPSTREAM-LABEL: argument:
llvm.func @argument(%x: bf16) -> f32 {
  %wide = llvm.fpext %x : bf16 to f32
  llvm.return %wide : f32
}
