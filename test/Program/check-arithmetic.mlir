// RUN: ccv-opt %s --ccv-check-arithmetic --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=cf.assert

// CHECK-LABEL: func @signed
//       CHECK: %[[NONZERO:.*]] = arith.cmpi ne, %arg1, %c0_i32
//  CHECK-NEXT: cf.assert %[[NONZERO]], "{{.*}}check-arithmetic.mlir{{.*}}: 'arith.divsi' op: division by zero"
//       CHECK: cf.assert {{.*}} the quotient overflows
//  CHECK-NEXT: arith.divsi
func.func @signed(%x: i32, %y: i32) -> i32 {
  %quotient = arith.divsi %x, %y : i32
  return %quotient : i32
}

// An unsigned quotient always fits, and one assertion covers all lanes.
// CHECK-LABEL: func @lanes
//       CHECK: %[[ALL:.*]] = vector.reduction <and>
//  CHECK-NEXT: cf.assert %[[ALL]], {{.*}} division by zero
func.func @lanes(%x: vector<4xi32>, %y: vector<4xi32>) -> vector<4xi32> {
  %rest = arith.remui %x, %y : vector<4xi32>
  return %rest : vector<4xi32>
}

// CHECK-LABEL: func @sizes
//       CHECK: cf.assert {{.*}} 'memref.alloc' op: a size is negative, or gives over 2^48 elements
//       CHECK: cf.assert {{.*}} 'memref.subview' op: the slice spans over 2^48 elements
//       CHECK: cf.assert {{.*}} 'scf.for' op: the step is not positive
func.func @sizes(%n: index, %step: index) {
  %buffer = memref.alloc(%n) : memref<?xf32>
  %slice = memref.subview %buffer[0] [%n] [%step] : memref<?xf32> to memref<?xf32, strided<[?]>>
  scf.for %i = %n to %n step %step {
  }
  return
}

// Constants settle all of this at once.
// CHECK-LABEL: func @safe
func.func @safe(%n: index) -> index {
  %two = arith.constant 2 : index
  %buffer = memref.alloc() : memref<4xf32>
  scf.for %i = %two to %n step %two {
  }
  %half = arith.divsi %n, %two : index
  return %half : index
}

// -----

func.func @too_large() {
  // expected-error @below {{gives over 2^48 elements}}
  %buffer = memref.alloc() : memref<16777216x16777217xi8>
  return
}
