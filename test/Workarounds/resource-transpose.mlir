// RUN: ccv-opt %s --ccv-bufferize | FileCheck %s --implicit-check-not=linalg.transpose

// Upstream folds the transposition of `dense` elements, but not of a resource. Once this
// fails, its patterns can take the place of FoldConstantTransposes.cpp.
// RUN: mlir-opt %s --linalg-fuse-elementwise-ops | FileCheck %s --check-prefix=UPSTREAM

!t = tensor<2x2xf16>

// UPSTREAM-LABEL: func @inline
//  UPSTREAM-NEXT: arith.constant dense<{{\[}}[5.000000e+00, 7.000000e+00],
func.func @inline() -> !t {
  %weight = arith.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : !t
  %empty = tensor.empty() : !t
  %y = linalg.transpose ins(%weight : !t) outs(%empty : !t) permutation = [1, 0]
  return %y : !t
}

// CHECK: memref.global {{.*}} dense<{{\[}}[1.000000e+00, 3.000000e+00],
// UPSTREAM-LABEL: func @resource
//       UPSTREAM: linalg.transpose
func.func @resource() -> !t {
  %weight = arith.constant dense_resource<weight> : !t
  %empty = tensor.empty() : !t
  %y = linalg.transpose ins(%weight : !t) outs(%empty : !t) permutation = [1, 0]
  return %y : !t
}

{-# dialect_resources: {builtin: {weight: "0x02000000003C004000420044"}} #-}
