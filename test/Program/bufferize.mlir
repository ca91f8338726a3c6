// RUN: ccv-opt %s --ccv-bufferize | FileCheck %s --implicit-check-not=given
// RUN: ccv-opt %s --ccv-cpu-pipeline -o /dev/null

!rows = memref<?x?xf32, strided<[?, 1]>>

// The rows of this slice are apart, and those of a result are not.
// CHECK-LABEL: @returned_slice
// CHECK: %[[COPY:.*]] = memref.alloc(%arg1, %arg1)
// CHECK-NEXT: memref.copy %{{.*}}, %[[COPY]]
// CHECK: return %[[COPY]]
func.func @returned_slice(%x: tensor<?x?xf32>, %n: index) -> tensor<?x?xf32> {
  %y = arith.negf %x : tensor<?x?xf32>
  %z = tensor.extract_slice %y[0, 0] [%n, %n] [1, 1] : tensor<?x?xf32> to tensor<?x?xf32>
  return %z : tensor<?x?xf32>
}

func.func private @fill(memref<?x?xf32>)

// The program's own cast stays a view.
// CHECK-LABEL: @own_cast
// CHECK-NEXT: %[[VIEW:.*]] = memref.cast %arg0
// CHECK-NEXT: call @fill(%[[VIEW]])
func.func @own_cast(%x: !rows) {
  %y = memref.cast %x : !rows to memref<?x?xf32>
  call @fill(%y) : (memref<?x?xf32>) -> ()
  return
}
