// RUN: ccv-opt %s --ccv-cpu-outline-work-items | FileCheck %s
// RUN: ccv-opt %s --ccv-cpu-outline-work-items=parallel=false \
// RUN:   | FileCheck %s --check-prefix=SERIAL --implicit-check-not=ccvParallelFor

// CHECK: func private @fill_work_item(%[[CLOSURE:.*]]: !llvm.ptr, %[[ITEM:.*]]: index) attributes {ccv.kernel
// CHECK:   llvm.load %[[CLOSURE]]
// CHECK:   %[[ONE:.*]] = arith.constant 1.0
// CHECK:   memref.store %[[ONE]], %{{.*}}[%[[ITEM]]]

// CHECK-LABEL: func @fill(
//       CHECK:   %[[SLOT:.*]] = llvm.alloca
//       CHECK:   %[[WORKER:.*]] = constant @fill_work_item
//       CHECK:   call @ccvParallelFor(%[[WORKER]], %[[SLOT]], %arg1)
//       CHECK:   scf.forall

// SERIAL:      scf.for %[[ITEM:.*]] = %c0 to %arg1
// SERIAL-NEXT:   call @fill_work_item(%{{.*}}, %[[ITEM]])
func.func @fill(%array: memref<?xf32>, %count: index) {
  %one = arith.constant 1.0 : f32
  scf.forall (%item) in (%count) {
    memref.store %one, %array[%item] : memref<?xf32>
  } {ccv.kernel}
  // This loop is someone else's.
  scf.forall (%item) in (%count) {
    memref.store %one, %array[%item] : memref<?xf32>
  }
  return
}
