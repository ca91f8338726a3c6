// DEFINE: %{run} = mlir-opt --convert-to-llvm --reconcile-unrealized-casts | %run_main
// RUN: cat %s | %{run} | FileCheck %s --match-full-lines
// RUN: mlir-opt %s --test-math-polynomial-approximation | %{run} \
// RUN:   | FileCheck %s --check-prefix=UPSTREAM --match-full-lines

// The first run has libm's results, and the second those of upstream's polynomials.
func.func @print(%subnormal: f32, %large: f32) {
  // They take a subnormal for the smallest normal number. Once these two fail, delete
  // `scaleSubnormals` in ExpandMath.cpp.
  // CHECK: -97.0406
  // CHECK-NEXT: -140
  // UPSTREAM: -87.3365
  // UPSTREAM-NEXT: -126
  %log = math.log %subnormal : f32
  %log2 = math.log2 %subnormal : f32
  vector.print %log : f32
  vector.print %log2 : f32

  // They reduce a large angle badly. Once this fails, see whether `approximated` in
  // ExpandMath.cpp can take the sine.
  // CHECK-NEXT: 0.931639
  // UPSTREAM-NEXT: 0
  %sine = math.sin %large : f32
  vector.print %sine : f32
  return
}

func.func @main() {
  // 2^-140
  %subnormal = arith.constant 0x00000200 : f32
  %large = arith.constant 1.0e8 : f32
  call @print(%subnormal, %large) : (f32, f32) -> ()
  return
}
