// RUN: ccv-opt %s --ccv-cuda-widen-bf16 | FileCheck %s

// The zeros come first, as the lower half of each word.
// CHECK-LABEL: func @tile
//  CHECK-NEXT: %[[BITS:.*]] = arith.bitcast %arg0 : vector<2x4xbf16> to vector<2x4xi16>
//  CHECK-NEXT: %[[FLAT:.*]] = vector.shape_cast %[[BITS]]
//  CHECK-NEXT: %[[ZEROS:.*]] = arith.constant dense<0> : vector<8xi16>
//  CHECK-NEXT: %[[HALVES:.*]] = vector.interleave %[[ZEROS]], %[[FLAT]]
//  CHECK-NEXT: %[[FLOATS:.*]] = vector.bitcast %[[HALVES]] : vector<16xi16> to vector<8xf32>
//  CHECK-NEXT: %[[TILE:.*]] = vector.shape_cast %[[FLOATS]]
//  CHECK-NEXT: return %[[TILE]]
func.func @tile(%x: vector<2x4xbf16>) -> vector<2x4xf32> {
  %y = arith.extf %x : vector<2x4xbf16> to vector<2x4xf32>
  return %y : vector<2x4xf32>
}

// An f16 is not half of an f32, nor a bf16 of an f64. A scalar shares no word.
//   CHECK-LABEL: func @kept
// CHECK-COUNT-3: arith.extf
func.func @kept(%x: vector<4xf16>, %y: vector<4xbf16>, %z: bf16)
    -> (vector<4xf32>, vector<4xf64>, f32) {
  %half = arith.extf %x : vector<4xf16> to vector<4xf32>
  %double = arith.extf %y : vector<4xbf16> to vector<4xf64>
  %scalar = arith.extf %z : bf16 to f32
  return %half, %double, %scalar : vector<4xf32>, vector<4xf64>, f32
}
