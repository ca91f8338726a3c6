// RUN: ccv-opt %s --ccv-compute-in-f32 | FileCheck %s

// The product is rounded before the root, as the program says.
// CHECK-LABEL: func @two_ops
//  CHECK-NEXT: %[[X:.*]] = arith.extf %arg0 : vector<4xf16> to vector<4xf32>
//  CHECK-NEXT: %[[Y:.*]] = arith.extf %arg1
//  CHECK-NEXT: %[[PRODUCT:.*]] = arith.mulf %[[X]], %[[Y]] : vector<4xf32>
//  CHECK-NEXT: %[[ROUNDED:.*]] = arith.truncf %[[PRODUCT]] : vector<4xf32> to vector<4xf16>
//  CHECK-NEXT: %[[WIDE:.*]] = arith.extf %[[ROUNDED]] :
//  CHECK-NEXT: %[[ROOT:.*]] = math.sqrt %[[WIDE]] : vector<4xf32>
//  CHECK-NEXT: %[[RESULT:.*]] = arith.truncf %[[ROOT]] :
//  CHECK-NEXT: return %[[RESULT]]
func.func @two_ops(%x: vector<4xf16>, %y: vector<4xf16>) -> vector<4xf16> {
  %product = arith.mulf %x, %y : vector<4xf16>
  %root = math.sqrt %product : vector<4xf16>
  return %root : vector<4xf16>
}

// To round to nearest twice could be off by one, so the step to f32 rounds to odd.
// CHECK-LABEL: func @from_integer
//  CHECK-NEXT: arith.sitofp %arg0 : i32 to f64
//       CHECK: %[[ODD:.*]] = arith.ori
//  CHECK-NEXT: %[[FLOAT:.*]] = arith.bitcast %[[ODD]] : i32 to f32
//  CHECK-NEXT: arith.truncf %[[FLOAT]] : f32 to bf16
func.func @from_integer(%n: i32) -> bf16 {
  %x = arith.sitofp %n : i32 to bf16
  return %x : bf16
}

// A selection only moves bits, a subnormal f16 would be normal as an f32, and a tensor
// is not yet code.
// CHECK-LABEL: func @kept
//  CHECK-NEXT: arith.select %arg0, %arg1, %arg2 : f16
//  CHECK-NEXT: math.isnormal %{{.*}} : f16
//  CHECK-NEXT: arith.negf %arg3 : tensor<4xf16>
func.func @kept(%which: i1, %x: f16, %y: f16, %all: tensor<4xf16>) -> (i1, tensor<4xf16>) {
  %chosen = arith.select %which, %x, %y : f16
  %normal = math.isnormal %chosen : f16
  %negated = arith.negf %all : tensor<4xf16>
  return %normal, %negated : i1, tensor<4xf16>
}
