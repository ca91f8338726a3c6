// RUN: ccv-opt %s --pass-pipeline='builtin.module(func.func(ccv-vectorize-tiles))' \
// RUN:   | FileCheck %s --check-prefix=VECTOR
// RUN: ccv-opt %s --pass-pipeline='builtin.module(func.func(ccv-vectorize-tiles,ccv-lower-tile-transfers,canonicalize,cse))' \
// RUN:   | FileCheck %s --implicit-check-not=vector.transfer

!rows = memref<2x4xf32, strided<[?, 1]>>

// VECTOR-LABEL: func @by_row
//       VECTOR: %[[TILE:.*]] = vector.transfer_read %arg0{{.*}} vector<2x4xf32>
//       VECTOR: vector.transfer_write %[[TILE]], %arg1
//  CHECK-LABEL: func @by_row
// CHECK-COUNT-2: vector.load {{.*}} vector<4xf32>
// CHECK-COUNT-2: vector.store {{.*}} vector<4xf32>
func.func @by_row(%from: !rows, %to: !rows) attributes {ccv.kernel} {
  linalg.copy ins(%from : !rows) outs(%to : !rows)
  return
}

// CHECK-LABEL: func @packed_columns
//       CHECK: %[[ALL:.*]] = vector.load {{.*}} vector<8xf32>
//   CHECK-NOT: vector.load
//       CHECK: vector.shuffle %[[ALL]], %{{.*}} [0, 2, 4, 6]
//       CHECK: vector.shuffle %[[ALL]], %{{.*}} [1, 3, 5, 7]
func.func @packed_columns(%from: memref<2x4xf32, strided<[1, 2]>>, %to: !rows)
    attributes {ccv.kernel} {
  linalg.copy ins(%from : memref<2x4xf32, strided<[1, 2]>>) outs(%to : !rows)
  return
}

//   CHECK-LABEL: func @spaced_columns
// CHECK-COUNT-4: vector.store {{.*}} vector<2xf32>
func.func @spaced_columns(%from: !rows, %to: memref<2x4xf32, strided<[1, 9]>>)
    attributes {ccv.kernel} {
  linalg.copy ins(%from : !rows) outs(%to : memref<2x4xf32, strided<[1, 9]>>)
  return
}

//   CHECK-LABEL: func @by_element
// CHECK-COUNT-8: vector.load {{.*}} vector<1xf32>
func.func @by_element(%from: memref<2x4xf32, strided<[?, ?]>>, %to: !rows)
    attributes {ccv.kernel} {
  linalg.copy ins(%from : memref<2x4xf32, strided<[?, ?]>>) outs(%to : !rows)
  return
}

// CHECK-LABEL: func @not_a_kernel
//  CHECK-NEXT: linalg.copy
func.func @not_a_kernel(%from: !rows, %to: !rows) {
  linalg.copy ins(%from : !rows) outs(%to : !rows)
  return
}

// RUN: ccv-opt %s --pass-pipeline='builtin.module(func.func(ccv-vectorize-tiles,ccv-lower-tile-transfers{in-lane},canonicalize,cse))' \
// RUN:   | FileCheck %s --check-prefix=IN-LANE
//   IN-LANE-LABEL: func @in_lane
// IN-LANE-COUNT-4: vector.load {{.*}} vector<4xf32>
//         IN-LANE: vector.shuffle {{.*}} [0, 2, 8, 10, 4, 6, 12, 14]
func.func @in_lane(%from: memref<2x8xf32, strided<[1, 2]>>, %to: memref<2x8xf32>)
    attributes {ccv.kernel} {
  linalg.copy ins(%from : memref<2x8xf32, strided<[1, 2]>>) outs(%to : memref<2x8xf32>)
  return
}

// Past the last channel, a run of columns is masked a register at a time.
// CHECK-LABEL: func @masked
//       CHECK: vector.create_mask {{.*}} vector<4xi1>
//       CHECK: vector.maskedload {{.*}} into vector<4xf32>
//       CHECK: vector.maskedload {{.*}} into vector<4xf32>
// CHECK-COUNT-2: vector.maskedstore {{.*}} vector<4xf32>
func.func @masked(%from: memref<2x?xf32, strided<[1, 2]>>, %to: memref<2x?xf32>)
    attributes {ccv.kernel, ccv.masked} {
  %columns = memref.subview %from[0, 0] [2, 4] [1, 1]
      : memref<2x?xf32, strided<[1, 2]>> to memref<2x4xf32, strided<[1, 2]>>
  %rows = memref.subview %to[0, 0] [2, 4] [1, 1] : memref<2x?xf32> to !rows
  linalg.copy ins(%columns : memref<2x4xf32, strided<[1, 2]>>) outs(%rows : !rows)
  return
}

// CHECK-LABEL: func @streamed
//       CHECK: vector.store {{.*}} {alignment = 64 : i64, nontemporal = true}
func.func @streamed(%from: memref<16xf32>, %to: memref<?xf32>, %at: index)
    attributes {ccv.kernel} {
  %line = memref.subview %to[%at] [16] [1] {ccv.streamed}
      : memref<?xf32> to memref<16xf32, strided<[1], offset: ?>>
  linalg.copy ins(%from : memref<16xf32>) outs(%line : memref<16xf32, strided<[1], offset: ?>>)
  return
}
