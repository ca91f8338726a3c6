// REQUIRES: x86-target, aarch64-target
// RUN: ccv-opt %s --ccv-cpu-attach-target=cpu=x86-64-v3 | FileCheck %s -DARCH=x86_64 -DCPU=x86-64-v3
// RUN: ccv-opt %s --ccv-cpu-attach-target=cpu=neoverse-n1 | FileCheck %s -DARCH=aarch64 -DCPU=neoverse-n1

// The shuffles of SSE4a stall a loop of AVX.
// RUN: ccv-opt %s --ccv-cpu-attach-target=cpu=znver2 | FileCheck %s --check-prefix=ZEN
// ZEN: target_features = #llvm.target_features<["-sse4a"]>

// LLVM would abort on a 32-bit processor.
// RUN: %exits 1 ccv-opt %s --ccv-cpu-attach-target=cpu=i386 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: {{.*}}'i386'

// CHECK: module attributes {llvm.target_triple = "[[ARCH]]-
// CHECK: llvm.func @defined() attributes {target_cpu = "[[CPU]]"}
llvm.func @defined() {
  llvm.return
}

// Someone else compiles this one.
// CHECK: llvm.func @declared(){{$}}
llvm.func @declared()
