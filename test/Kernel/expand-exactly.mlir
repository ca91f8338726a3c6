// RUN: ccv-opt %s --ccv-expand-exactly | FileCheck %s

// Folding the expansions shows what they compute.
// RUN: ccv-opt %s --ccv-expand-exactly | mlir-opt --inline | FileCheck %s --check-prefix=VALUES

// Each squaring doubles the error, so they are in f64.
// CHECK-LABEL: func @float_power
//   CHECK-NOT: math.fpowi
//       CHECK: arith.mulf {{.*}} : f64
//       CHECK: %[[POWER:.*]] = arith.truncf %{{.*}} : f64 to f32
//  CHECK-NEXT: return %[[POWER]]
func.func @float_power(%x: f32, %n: i8) -> f32 {
  %y = math.fpowi %x, %n : f32, i8
  return %y : f32
}

// CHECK-LABEL: func @integer_power
//   CHECK-NOT: math.ipowi
func.func @integer_power(%x: i8, %n: i8) -> i8 {
  %y = math.ipowi %x, %n : i8
  return %y : i8
}

// The bits are those of the type itself: a subnormal f16 would be normal as an f32.
// CHECK-LABEL: func @classes
//   CHECK-NOT: math.
//       CHECK: arith.bitcast %arg0 : f16 to i16
//   CHECK-NOT: math.
func.func @classes(%x: f16) -> (i1, i1) {
  %infinite = math.isinf %x : f16
  %normal = math.isnormal %x : f16
  return %infinite, %normal : i1, i1
}

// LLVM has an intrinsic for the exponential.
// CHECK-LABEL: func @clamp
//  CHECK-NEXT: arith.minimumf
//  CHECK-NEXT: arith.maximumf
//  CHECK-NEXT: math.exp
func.func @clamp(%x: f32, %low: f32, %high: f32) -> f32 {
  %clamped = math.clampf %x to [%low, %high] : f32
  %y = math.exp %clamped : f32
  return %y : f32
}

// VALUES-LABEL: func @powers
//   VALUES-DAG: %[[EIGHTH:.*]] = arith.constant 1.250000e-01 : f32
//   VALUES-DAG: %[[CUBE:.*]] = arith.constant -27 : i8
//   VALUES-DAG: %[[ZERO:.*]] = arith.constant 0 : i8
//       VALUES: return %[[EIGHTH]], %[[CUBE]], %[[ZERO]] :
func.func @powers() -> (f32, i8, i8) {
  %two = arith.constant 2.0 : f32
  %three = arith.constant 3 : i8
  %minus_three = arith.constant -3 : i8
  %eighth = call @float_power(%two, %minus_three) : (f32, i8) -> f32
  %cube = call @integer_power(%minus_three, %three) : (i8, i8) -> i8
  %zero = call @integer_power(%three, %minus_three) : (i8, i8) -> i8
  return %eighth, %cube, %zero : f32, i8, i8
}

// VALUES-LABEL: func @edges
//       VALUES: return %true, %false, %false, %false, %false, %true :
func.func @edges() -> (i1, i1, i1, i1, i1, i1) {
  %minus_infinity = arith.constant 0xFC00 : f16
  %largest_subnormal = arith.constant 0x03FF : f16
  %smallest_normal = arith.constant 0x0400 : f16
  %a:2 = call @classes(%minus_infinity) : (f16) -> (i1, i1)
  %b:2 = call @classes(%largest_subnormal) : (f16) -> (i1, i1)
  %c:2 = call @classes(%smallest_normal) : (f16) -> (i1, i1)
  return %a#0, %a#1, %b#0, %b#1, %c#0, %c#1 : i1, i1, i1, i1, i1, i1
}
