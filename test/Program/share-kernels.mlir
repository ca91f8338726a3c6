// RUN: ccv-opt %s --ccv-share-kernels | FileCheck %s

!w = memref<8x1x3xf32>
!s = memref<1x8x2xf32>
!wide_w = memref<16x1x3xf32>
!wide_s = memref<2x16x2xf32>
!slice = memref<4x16xf32, strided<[48, 1], offset: 16>>
!columns = memref<4x8xf32, strided<[1, 4]>>

// The function keeps what its callers agree on.
//      CHECK: func private @shared_pooled_causal_conv(
// CHECK-SAME:   memref<4x?xf32, strided<[?, 1], offset: ?>>, %{{.*}}: memref<?x1x3xf32>,
// CHECK-SAME:   memref<4x?xf32>, %{{.*}}: memref<?x?x2xf32>)

// CHECK-LABEL: func @layers
func.func @layers(%x: memref<4x8xf32>, %y: memref<4x8xf32>, %w: !w, %s: !s, %t: !columns,
                  %x2: !slice, %y2: memref<4x16xf32>, %w2: !wide_w, %s2: !wide_s) {
  // CHECK-COUNT-2: call @shared_pooled_causal_conv(
  ccv.pooled_causal_conv activation("silu") input(%x : memref<4x8xf32>) weight(%w : !w)
      state_pool(%s : !s) output(%y : memref<4x8xf32>)
  ccv.pooled_causal_conv activation("swish") input(%x2 : !slice) weight(%w2 : !wide_w)
      state_pool(%s2 : !wide_s) output(%y2 : memref<4x16xf32>)

  // Another activation, layout or schedule is another kernel.
  // CHECK-COUNT-3: ccv.pooled_causal_conv
  ccv.pooled_causal_conv input(%x : memref<4x8xf32>) weight(%w : !w)
      state_pool(%s : !s) output(%y : memref<4x8xf32>)
  ccv.pooled_causal_conv input(%t : !columns) weight(%w : !w)
      state_pool(%s : !s) output(%y : memref<4x8xf32>)
  ccv.pooled_causal_conv {ccv.schedule = #ccv.cuda_schedule<threads = 32, rows = 1, lanes = 1,
                                                            registers = 64, window = true>}
      input(%x : memref<4x8xf32>) weight(%w : !w) state_pool(%s : !s) output(%y : memref<4x8xf32>)
  return
}
