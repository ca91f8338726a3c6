// REQUIRES: x86-target
// RUN: ccv-opt %s --ccv-cpu-tile-neighbours=cpu=x86-64-v3 --split-input-file | FileCheck %s

!x = memref<?x40xf32>
!w = memref<40x1x2xf32>
!s = memref<1x40x1xf32>

func.func @conv(%x: !x, %w: !w, %s: !s, %y: !x) {
  ccv.varlen_causal_conv input(%x : !x) weight(%w : !w) initial_state(%s : !s)
      output(%y : !x) final_state(%s : !s)
  return
}

// A tile is two registers. The rest of a row goes an element at a time, since a tile
// that overlapped another would be added twice.
// CHECK-LABEL: func @in_place
//       CHECK: scf.forall
//       CHECK:   scf.for %{{.*}} step %c16
//       CHECK:     linalg.generic {{.*}} outs(%{{.*}} : memref<16xf32,
//       CHECK:       arith.addf
//       CHECK:   scf.for %{{.*}} step %c1{{(_[0-9]+)?}} {
//       CHECK:     linalg.generic {{.*}} outs(%{{.*}} : memref<1xf32,
//       CHECK: } {ccv.kernel = "neighbour"}
//  CHECK-NEXT: return
func.func @in_place(%x: !x, %y: !x) {
  linalg.add ins(%x, %y : !x, !x) outs(%y : !x)
  return
}

// The first op's rows fill no tile, and the second is not elementwise.
// CHECK-LABEL: func @kept
//  CHECK-NEXT: linalg.add
//  CHECK-NEXT: linalg.reduce
func.func @kept(%short: memref<?x15xf32>, %x: !x, %sums: memref<40xf32>) {
  linalg.add ins(%short, %short : memref<?x15xf32>, memref<?x15xf32>) outs(%short : memref<?x15xf32>)
  linalg.reduce { arith.addf } ins(%x : !x) outs(%sums : memref<40xf32>) dimensions = [0]
  return
}

// -----

!x = memref<?x40xf32>

// A module with no ccv op should not come to need the runtime's threads.
// CHECK-LABEL: func @no_convolution
//  CHECK-NEXT: linalg.add
func.func @no_convolution(%x: !x, %y: !x) {
  linalg.add ins(%x, %y : !x, !x) outs(%y : !x)
  return
}
