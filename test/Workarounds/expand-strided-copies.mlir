// RUN: ccv-opt %s --ccv-cpu-expand-strided-copies | FileCheck %s

// Upstream calls a function that only `mlir-runner`'s libraries have, and makes loops
// of a `linalg.copy` that could be a `memcpy`. Once both have changed, delete the pass.
// RUN: mlir-opt %s --convert-linalg-to-loops --finalize-memref-to-llvm \
// RUN:   | FileCheck %s --check-prefix=UPSTREAM

!dense = memref<4x3xf32>
!apart = memref<4x3xf32, strided<[8, 1]>>
!shifted = memref<4x3xf32, strided<[3, 1], offset: ?>>

//    CHECK-LABEL: func @strided
//     CHECK-NEXT: linalg.copy ins(%arg0 : {{.*}}) outs(%arg1 :
//     CHECK-NEXT: return
// UPSTREAM-LABEL: func @strided
//       UPSTREAM: llvm.call @memrefCopy
func.func @strided(%from: !apart, %to: !dense) {
  memref.copy %from, %to : !apart to !dense
  return
}

//    CHECK-LABEL: func @dense
//     CHECK-NEXT: memref.copy %arg0, %arg1
//     CHECK-NEXT: return
// UPSTREAM-LABEL: func @dense
//       UPSTREAM: scf.for
func.func @dense(%from: !dense, %to: !dense) {
  linalg.copy ins(%from : !dense) outs(%to : !dense)
  return
}

// Each of these has the right form already. An offset leaves no gap.
//    CHECK-LABEL: func @kept
//     CHECK-NEXT: memref.copy
//     CHECK-NEXT: linalg.copy
// UPSTREAM-LABEL: func @kept
//       UPSTREAM: llvm.intr.memcpy
func.func @kept(%a: !shifted, %b: !dense, %c: !apart, %d: !apart) {
  memref.copy %a, %b : !shifted to !dense
  linalg.copy ins(%c : !apart) outs(%d : !apart)
  return
}
