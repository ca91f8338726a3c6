// The dense relatives, with results worked out by hand.
// mlir-runner cannot load a simulator that is built with a sanitizer.
// UNSUPPORTED: asan
// RUN: ccv-opt %s --convert-onnx-to-ccv --verify-diagnostics --ccv-cpu-pipeline=parallel=false \
// RUN:   | %run_main | FileCheck %s

// The buffers behind the transposed views are on the host here, and must be copied.
// RUN: ccv-opt %s --convert-onnx-to-ccv --ccv-cuda-pipeline \
// RUN:   | mlir-opt --gpu-async-region --convert-linalg-to-loops --convert-scf-to-cf \
// RUN:       --memref-expand --expand-strided-metadata --lower-affine --gpu-to-llvm --reconcile-unrealized-casts \
// RUN:   | %on_simulator %run_main --shared-libs=%mgpu_runtime | FileCheck %s

!any = tensor<*xf32>
!weight = tensor<2x1x2xf32>
!dynamic = tensor<?x?x?xf32>

func.func private @printMemrefF32(!any {bufferization.access = "read"})

func.func @print(%y: !any, %state: !any) {
  call @printMemrefF32(%y) : (!any) -> ()
  call @printMemrefF32(%state) : (!any) -> ()
  return
}

func.func @standard(%x: !dynamic, %w: !weight) {
  %y, %state = "onnx.CausalConvWithState"(%x, %w) : (!dynamic, !weight) -> (!any, !any)
  call @print(%y, %state) : (!any, !any) -> ()
  return
}

func.func @main() {
  %w = arith.constant dense<[[[10.0, 1.0]], [[100.0, 1.0]]]> : !weight
  %b = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %x = arith.constant dense<[[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]],
                             [[7.0, 8.0, 9.0], [1.0, 3.0, 5.0]]]> : tensor<2x2x3xf32>

  // Without a past state, the history is zero.
  // CHECK:      sizes = [2, 2, 3]
  // CHECK-NEXT: [1, 12, 23]
  // CHECK-NEXT: [4, 405, 506]
  // CHECK-NEXT: [7, 78, 89]
  // CHECK-NEXT: [1, 103, 305]
  // CHECK:      sizes = [2, 2, 1]
  // CHECK-NEXT: [3]
  // CHECK-NEXT: [6]
  // CHECK-NEXT: [9]
  // CHECK-NEXT: [5]
  %dynamic = tensor.cast %x : tensor<2x2x3xf32> to !dynamic
  call @standard(%dynamic, %w) : (!dynamic, !weight) -> ()

  // CHECK:      [11.5, 22.5, 13.5]
  // CHECK-NEXT: [304.25, 405.25, 406.25]
  // CHECK-NEXT: [57.5, 68.5, 79.5]
  // CHECK-NEXT: [701.25, 803.25, 105.25]
  // CHECK:      sizes = [2, 2, 2]
  // CHECK-NEXT: [2, 3]
  %past = arith.constant dense<[[[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]]> : tensor<2x2x2xf32>
  %first:2 = "onnx.Custom"(%x, %w, %b, %past)
      {function_name = "CausalConvWithState", domain_name = "com.microsoft", dilation = 2 : si64}
      : (tensor<2x2x3xf32>, !weight, tensor<2xf32>, tensor<2x2x2xf32>) -> (!any, !any)
  call @print(%first#0, %first#1) : (!any, !any) -> ()

  // The first of those sequences, with its channels last and in two dimensions.
  // CHECK:      sizes = [1, 3, 1, 2]
  // CHECK-NEXT: [11.5, 304.25]
  // CHECK-NEXT: [22.5, 405.25]
  // CHECK-NEXT: [13.5, 406.25]
  // CHECK:      sizes = [1, 2, 1, 2]
  // CHECK-NEXT: [2, 5]
  // CHECK-NEXT: [3, 6]
  %rows = arith.constant dense<[[[[1.0, 4.0]], [[2.0, 5.0]], [[3.0, 6.0]]]]> : tensor<1x3x1x2xf32>
  %old = arith.constant dense<[[[[1.0, 3.0]], [[2.0, 4.0]]]]> : tensor<1x2x1x2xf32>
  %last:2 = "onnx.Custom"(%rows, %w, %b, %old)
      {function_name = "CausalConvWithState", domain_name = "com.microsoft",
       dilation = 2 : si64, channels_last = 1 : si64}
      : (tensor<1x3x1x2xf32>, !weight, tensor<2xf32>, tensor<1x2x1x2xf32>) -> (!any, !any)
  call @print(%last#0, %last#1) : (!any, !any) -> ()
  return
}
