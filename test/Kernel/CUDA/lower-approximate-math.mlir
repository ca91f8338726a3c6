// RUN: ccv-opt %s --ccv-cuda-lower-approximate-math | FileCheck %s

// CHECK-LABEL: func @exp2
//       CHECK: %[[X:.*]]:2 = vector.to_elements
//  CHECK-NEXT: %[[A:.*]] = llvm.call_intrinsic "llvm.nvvm.ex2.approx.ftz"(%[[X]]#0)
//  CHECK-NEXT: %[[B:.*]] = llvm.call_intrinsic "llvm.nvvm.ex2.approx.ftz"(%[[X]]#1)
//  CHECK-NEXT: %[[FLAT:.*]] = vector.from_elements %[[A]], %[[B]]
//  CHECK-NEXT: %[[Y:.*]] = vector.shape_cast %[[FLAT]] : vector<2xf32> to vector<2x1xf32>
//  CHECK-NEXT: return %[[Y]]
func.func @exp2(%x: vector<2x1xf32>) -> vector<2x1xf32> {
  %y = math.exp2 %x fastmath<afn> : vector<2x1xf32>
  return %y : vector<2x1xf32>
}

!pair = vector<2xf32>

//   CHECK-LABEL: func @reciprocal
//         CHECK: vector.shape_cast %arg0
// CHECK-COUNT-2: nvvm.rcp.approx.ftz.f
//     CHECK-NOT: arith.divf
func.func @reciprocal(%x: !pair) -> !pair {
  %one = arith.constant dense<1.0> : !pair
  %y = arith.divf %one, %x fastmath<afn> : !pair
  return %y : !pair
}

// Two of these do not allow an approximation, and the third is no reciprocal.
// CHECK-LABEL: func @kept
//       CHECK: math.exp2
//  CHECK-NEXT: arith.divf
//  CHECK-NEXT: arith.divf
func.func @kept(%x: !pair) -> !pair {
  %one = arith.constant dense<1.0> : !pair
  %power = math.exp2 %x : !pair
  %exact = arith.divf %one, %power : !pair
  %quotient = arith.divf %x, %exact fastmath<afn> : !pair
  return %quotient : !pair
}
