// RUN: ccv-opt %s --ccv-cuda-add-stream-argument --split-input-file --verify-diagnostics | FileCheck %s

!x = memref<4xf32>

// Someone else defines this one, so its signature stays.
// CHECK: func private @external()
func.func private @external()

// Each op waits for the one before it.
// CHECK-LABEL: func @chain(%arg0: memref<4xf32>, %arg1: !gpu.async.token)
//  CHECK-NEXT: %[[BUFFER:.*]], %[[ALLOCATED:.*]] = gpu.alloc async [%arg1]
//  CHECK-NEXT: %[[COPIED:.*]] = gpu.memcpy async [%[[ALLOCATED]]] %[[BUFFER]], %arg0
//       CHECK: call @free(%[[BUFFER]], %true, %[[COPIED]])
//  CHECK-NEXT: call @external()
func.func @chain(%host: !x) {
  %device = gpu.alloc () : !x
  gpu.memcpy %device, %host : !x, !x
  %true = arith.constant true
  call @free(%device, %true) : (!x, i1) -> ()
  call @external() : () -> ()
  return
}

// CHECK-LABEL: func @free(
//  CHECK-NEXT: scf.if
//  CHECK-NEXT:   gpu.dealloc async [%arg2] %arg0
func.func @free(%device: !x, %owned: i1) {
  scf.if %owned {
    gpu.dealloc %device : !x
  }
  return
}

// -----

func.func @download(%host: memref<4xf32>) {
  %device = gpu.alloc () : memref<4xf32>
  // expected-error @below {{would have the host wait for the caller's stream}}
  gpu.memcpy %host, %device : memref<4xf32>, memref<4xf32>
  return
}
