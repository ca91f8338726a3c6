// RUN: ccv-opt %s --convert-onnx-to-ccv --ccv-bufferize --ccv-cpu-choose-schedule \
// RUN:   --mlir-print-local-scope | FileCheck %s
// RUN: ccv-opt %s --ccv-fold-transposes | FileCheck %s --check-prefix=ALONE

// The kernel runs along time, straight from the argument into the result.
// CHECK-LABEL: func @channels_first
//   CHECK-NOT: {{linalg.transpose|memref.copy}}
//       CHECK: ccv.varlen_causal_conv {{.*}}along_time = true
//  CHECK-NEXT:   input(%{{.*}} : memref<?x?xf32, strided<[1, ?]>>)
//   CHECK-NOT: {{linalg.transpose|memref.copy}}
//       CHECK: return
func.func @channels_first(%x: tensor<?x8x?xf32>, %w: tensor<8x1x3xf32>, %s: tensor<?x8x2xf32>)
    -> (tensor<?x8x?xf32>, tensor<?x8x2xf32>) {
  %none = "onnx.NoValue"() : () -> none
  %y, %f = "onnx.CausalConvWithState"(%x, %w, %none, %s) : (tensor<?x8x?xf32>, tensor<8x1x3xf32>, none, tensor<?x8x2xf32>)
      -> (tensor<?x8x?xf32>, tensor<?x8x2xf32>)
  return %y, %f : tensor<?x8x?xf32>, tensor<?x8x2xf32>
}

!x = memref<4x4xf32>

// The op reads the source and writes the target, each through a view.
// ALONE-LABEL: func @temporaries
//   ALONE-NOT: linalg.transpose
//       ALONE: %[[X:.*]] = memref.transpose %arg0
//       ALONE: %[[Y:.*]] = memref.transpose %[[TARGET:[a-z0-9_]+]]
//       ALONE: input(%[[X]] :
//       ALONE: output(%[[Y]] :
//  ALONE-NEXT: return %[[TARGET]] :
func.func @temporaries(%source: !x) -> !x {
  %w = memref.alloc() : memref<4x1x2xf32>
  %s = memref.alloc() : memref<1x4x1xf32>
  %x = memref.alloc() : !x
  %y = memref.alloc() : !x
  %target = memref.alloc() : !x
  linalg.transpose ins(%source : !x) outs(%x : !x) permutation = [1, 0]
  ccv.pooled_causal_conv input(%x : !x) weight(%w : memref<4x1x2xf32>)
      state_pool(%s : memref<1x4x1xf32>) output(%y : !x)
  linalg.transpose ins(%y : !x) outs(%target : !x) permutation = [1, 0]
  return %target : !x
}

// A pool that is transposed there and back is copied once, and updated there.
// ALONE-LABEL: func @pool
//   ALONE-NOT: linalg.transpose
//       ALONE: %[[POOL:.*]] = memref.transpose %[[TARGET:[a-z0-9_]+]]
//  ALONE-NEXT: linalg.copy ins(%arg0 : {{.*}} outs(%[[TARGET]] :
//       ALONE: state_pool(%[[POOL]] :
//   ALONE-NOT: linalg.transpose
//       ALONE: return %[[TARGET]] :
func.func @pool(%past: memref<1x3x4xf32>, %x: !x, %w: memref<4x1x2xf32>, %y: !x) -> memref<1x3x4xf32> {
  %pool = memref.alloc() : memref<1x4x3xf32>
  linalg.transpose ins(%past : memref<1x3x4xf32>) outs(%pool : memref<1x4x3xf32>) permutation = [0, 2, 1]
  ccv.pooled_causal_conv input(%x : !x) weight(%w : memref<4x1x2xf32>)
      state_pool(%pool : memref<1x4x3xf32>) output(%y : !x)
  %target = memref.alloc() : memref<1x3x4xf32>
  linalg.transpose ins(%pool : memref<1x4x3xf32>) outs(%target : memref<1x3x4xf32>) permutation = [0, 2, 1]
  return %target : memref<1x3x4xf32>
}

// These two are not each other's inverse.
//   ALONE-LABEL: func @pool_in_another_order
// ALONE-COUNT-2: linalg.transpose
!cube = memref<4x4x4xf32>
func.func @pool_in_another_order(%past: !cube, %x: !x, %w: memref<4x1x2xf32>, %y: !x) -> !cube {
  %pool = memref.alloc() : !cube
  %target = memref.alloc() : !cube
  linalg.transpose ins(%past : !cube) outs(%pool : !cube) permutation = [1, 2, 0]
  ccv.pooled_causal_conv input(%x : !x) weight(%w : memref<4x1x2xf32>)
      state_pool(%pool : !cube) output(%y : !x)
  linalg.transpose ins(%pool : !cube) outs(%target : !cube) permutation = [1, 2, 0]
  return %target : !cube
}

// The source changes before the op, and the target is read after it.
//   ALONE-LABEL: func @copies_that_matter
// ALONE-COUNT-2: linalg.transpose
func.func @copies_that_matter(%w: memref<4x1x2xf32>, %s: memref<1x4x1xf32>, %one: f32) {
  %source = memref.alloc() : !x
  %x = memref.alloc() : !x
  %y = memref.alloc() : !x
  %target = memref.alloc() : !x
  linalg.transpose ins(%source : !x) outs(%x : !x) permutation = [1, 0]
  linalg.fill ins(%one : f32) outs(%source : !x)
  ccv.pooled_causal_conv input(%x : !x) weight(%w : memref<4x1x2xf32>)
      state_pool(%s : memref<1x4x1xf32>) output(%y : !x)
  memref.copy %target, %source : !x to !x
  linalg.transpose ins(%y : !x) outs(%target : !x) permutation = [1, 0]
  return
}
