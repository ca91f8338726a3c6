// RUN: ccv-opt %s --ccv-bufferize | FileCheck %s

// Upstream casts a slice to the identity layout, though its rows are apart. Once this
// fails, delete `copyIfSpreadOut` and the `given` marks in Bufferize.cpp.
// RUN: mlir-opt %s --one-shot-bufferize='bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map' \
// RUN:   | FileCheck %s --check-prefix=UPSTREAM
//      UPSTREAM: %[[SLICE:.*]] = memref.subview
// UPSTREAM-NEXT: %[[CAST:.*]] = memref.cast %[[SLICE]] : memref<?x?xf32, strided<[?, 1]>> to memref<?x?xf32>
// UPSTREAM-NEXT: call @read(%[[CAST]])

func.func private @read(tensor<?x?xf32> {bufferization.access = "read"})

//      CHECK: %[[SLICE:.*]] = memref.subview
//      CHECK: memref.copy %[[SLICE]], %[[COPY:[a-z0-9_]+]]
// CHECK-NEXT: call @read(%[[COPY]])
func.func @corner(%x: tensor<?x?xf32>, %n: index) {
  %y = tensor.extract_slice %x[0, 0] [%n, %n] [1, 1] : tensor<?x?xf32> to tensor<?x?xf32>
  call @read(%y) : (tensor<?x?xf32>) -> ()
  return
}
