// RUN: ccv-opt %s --ccv-cuda-stage-host-buffers | FileCheck %s

!x = memref<6x8xf32>
!w = memref<8x1x2xf32>
!s = memref<1x8x1xf32>

// What is only read is not copied back, and what is only written is not copied there.
// The arguments are the caller's to place.
// CHECK-LABEL: func @convolution
//  CHECK-NEXT: %[[X:.*]] = memref.alloc()
//  CHECK-NEXT: %[[Y:.*]] = memref.alloca()
//  CHECK-NEXT: %[[DEVICE_X:.*]] = gpu.alloc
//  CHECK-NEXT: gpu.memcpy %[[DEVICE_X]], %[[X]]
//  CHECK-NEXT: %[[DEVICE_Y:.*]] = gpu.alloc
//  CHECK-NEXT: ccv.varlen_causal_conv
//  CHECK-NEXT:   input(%[[DEVICE_X]] :
//  CHECK-NEXT:   weight(%arg0 :
//       CHECK:   output(%[[DEVICE_Y]] :
//  CHECK-NEXT:   final_state(%arg1 :
//  CHECK-NEXT: gpu.memcpy %[[Y]], %[[DEVICE_Y]]
//  CHECK-NEXT: gpu.dealloc %[[DEVICE_Y]]
//  CHECK-NEXT: gpu.dealloc %[[DEVICE_X]]
func.func @convolution(%w: !w, %s: !s) {
  %x = memref.alloc() : !x
  %y = memref.alloca() : !x
  ccv.varlen_causal_conv input(%x : !x) weight(%w : !w) initial_state(%s : !s)
      output(%y : !x) final_state(%s : !s)
  return
}

!evens = memref<4xf32, strided<[2]>>

// `gpu.memcpy` takes only contiguous buffers. An op without the mark is the host's.
// CHECK-LABEL: func @strided
//       CHECK: %[[VIEW:.*]] = memref.subview
//  CHECK-NEXT: %[[PACKED:.*]] = memref.alloc() : memref<4xf32>
//  CHECK-NEXT: %[[DEVICE:.*]] = gpu.alloc
//  CHECK-NEXT: memref.copy %[[VIEW]], %[[PACKED]]
//  CHECK-NEXT: gpu.memcpy %[[DEVICE]], %[[PACKED]]
//  CHECK-NEXT: linalg.fill {ccv.kernel} {{.*}} outs(%[[DEVICE]] :
//  CHECK-NEXT: gpu.memcpy %[[PACKED]], %[[DEVICE]]
//  CHECK-NEXT: gpu.dealloc %[[DEVICE]]
//  CHECK-NEXT: memref.copy %[[PACKED]], %[[VIEW]]
//  CHECK-NEXT: memref.dealloc %[[PACKED]]
//  CHECK-NEXT: linalg.fill ins({{.*}}) outs(%[[VIEW]] :
func.func @strided(%value: f32) {
  %all = memref.alloc() : memref<8xf32>
  %evens = memref.subview %all[0] [4] [2] : memref<8xf32> to !evens
  linalg.fill {ccv.kernel} ins(%value : f32) outs(%evens : !evens)
  linalg.fill ins(%value : f32) outs(%evens : !evens)
  return
}
