// RUN: ccv-opt %s --pass-pipeline='builtin.module(func.func(ccv-cpu-lower-exp2-to-avx512))' | FileCheck %s

// The polynomial is of the fraction, and `vscalef` takes the integer part from x itself.
//   CHECK-LABEL: func @one_register
//         CHECK: %[[FRACTION:.*]] = llvm.call_intrinsic "llvm.x86.avx512.mask.reduce.ps.512"(%[[X:[a-z0-9]+]],
// CHECK-COUNT-5: math.fma %{{.*}}, %[[FRACTION]],
//         CHECK: llvm.call_intrinsic "llvm.x86.avx512.mask.scalef.ps.512"(%{{[0-9]+}}, %[[X]],
//     CHECK-NOT: math.exp2
func.func @one_register(%x: vector<16xf32>) -> vector<16xf32> attributes {ccv.kernel} {
  %y = math.exp2 %x fastmath<afn> : vector<16xf32>
  return %y : vector<16xf32>
}

// Each row is padded to two whole registers.
//   CHECK-LABEL: func @rows
// CHECK-COUNT-4: scalef.ps.512{{.*}} -> vector<16xf32>
//     CHECK-NOT: {{scalef|math.exp2}}
func.func @rows(%x: vector<2x24xf32>) -> vector<2x24xf32> attributes {ccv.kernel} {
  %y = math.exp2 %x fastmath<afn> : vector<2x24xf32>
  return %y : vector<2x24xf32>
}

// The polynomial is approximate, and too short for f64.
//   CHECK-LABEL: func @kept
// CHECK-COUNT-2: math.exp2
func.func @kept(%x: vector<16xf32>, %y: vector<8xf64>) -> (vector<16xf32>, vector<8xf64>)
    attributes {ccv.kernel} {
  %exact = math.exp2 %x : vector<16xf32>
  %double = math.exp2 %y fastmath<afn> : vector<8xf64>
  return %exact, %double : vector<16xf32>, vector<8xf64>
}

// CHECK-LABEL: func @not_a_kernel
//  CHECK-NEXT: math.exp2
func.func @not_a_kernel(%x: vector<16xf32>) -> vector<16xf32> {
  %y = math.exp2 %x fastmath<afn> : vector<16xf32>
  return %y : vector<16xf32>
}
