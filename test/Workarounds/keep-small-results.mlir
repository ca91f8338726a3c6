// DEFINE: %{run} = mlir-opt --convert-to-llvm --reconcile-unrealized-casts | %run_main
// RUN: ccv-opt %s --ccv-cpu-keep-small-results -o %t
// RUN: FileCheck %s --input-file=%t
// RUN: cat %t | %{run} | FileCheck %s --check-prefix=RIGHT --match-full-lines
// RIGHT-COUNT-2: 1e-10

// Upstream computes exp(x) - 1 and log(1 + x). Once neither gives 0, delete the pass.
// RUN: cat %s | %{run} | FileCheck %s --check-prefix=UPSTREAM --match-full-lines
// UPSTREAM-COUNT-2: 0

// LLVM's intrinsic is as good as libm for any other function.
// CHECK-LABEL: func @print(
//  CHECK-NEXT: call @expm1f(%arg0)
//  CHECK-NEXT: call @log1pf(%arg0)
//  CHECK-NEXT: math.exp %arg0
func.func @print(%x: f32) -> f32 {
  %a = math.expm1 %x : f32
  %b = math.log1p %x : f32
  %c = math.exp %x : f32
  vector.print %a : f32
  vector.print %b : f32
  return %c : f32
}

func.func @main() {
  %small = arith.constant 1.0e-10 : f32
  call @print(%small) : (f32) -> f32
  return
}
