// RUN: ccv-opt %s --ccv-cuda-move-to-device --split-input-file --verify-diagnostics | FileCheck %s

!x = memref<4xf32>

memref.global "private" constant @bias : !x = dense<1.0>

// CHECK-LABEL: func @temporary_and_constant
//  CHECK-NEXT: %[[HOST:.*]] = memref.get_global @bias
//  CHECK-NEXT: %[[BIAS:.*]] = gpu.alloc
//  CHECK-NEXT: gpu.memcpy %[[BIAS]], %[[HOST]]
//  CHECK-NEXT: %[[SUM:.*]] = gpu.alloc
//  CHECK-NEXT: linalg.add {ccv.kernel} ins(%arg0, %[[BIAS]] : {{.*}}) outs(%[[SUM]] :
//  CHECK-NEXT: linalg.copy {ccv.kernel} ins(%[[SUM]] : {{.*}}) outs(%arg1 :
//  CHECK-NEXT: gpu.dealloc %[[SUM]]
//  CHECK-NEXT: gpu.dealloc %[[BIAS]]
func.func @temporary_and_constant(%x: !x, %y: !x) {
  %sum = memref.alloc() : !x
  %bias = memref.get_global @bias : !x
  linalg.add ins(%x, %bias : !x, !x) outs(%sum : !x)
  memref.copy %sum, %y : !x to !x
  memref.dealloc %sum : !x
  return
}

// The caller's buffer is on the device, so a kernel fetches the element.
// CHECK-LABEL: func @callers_element
//       CHECK: %[[SLOT:.*]] = memref.alloc() : memref<1xf32>
//       CHECK: linalg.copy {ccv.kernel} {{.*}} outs(%[[SLOT]] :
//       CHECK: memref.load %[[SLOT]]
func.func @callers_element(%x: !x, %i: index) -> f32 {
  %element = memref.load %x[%i] : !x
  return %element : f32
}

// The module's own buffer stays where the host reads it.
// CHECK-LABEL: func @own_element
//  CHECK-NEXT: memref.alloc
//  CHECK-NEXT: linalg.fill ins
//  CHECK-NEXT: memref.load
func.func @own_element(%value: f32, %i: index) -> f32 {
  %x = memref.alloc() : !x
  linalg.fill ins(%value : f32) outs(%x : !x)
  %element = memref.load %x[%i] : !x
  return %element : f32
}

// -----

func.func @no_kernel(%x: memref<4xf32>, %i: index) -> vector<4xf32> {
  // expected-error @below {{has no kernel, and the host cannot touch a buffer on the GPU}}
  %all = vector.load %x[%i] : memref<4xf32>, vector<4xf32>
  return %all : vector<4xf32>
}

// -----

memref.global "private" @variable : memref<4xf32>

func.func @host_result() -> memref<4xf32> {
  // expected-error @below {{gives host memory where the caller's is on the GPU}}
  %x = memref.get_global @variable : memref<4xf32>
  return %x : memref<4xf32>
}
