// RUN: ccv-opt %s --pass-pipeline='builtin.module(func.func(ccv-lower-tile-transfers,canonicalize,cse))' \
// RUN:   | FileCheck %s --implicit-check-not=vector.transfer
// RUN: ccv-opt %s --pass-pipeline='builtin.module(func.func(ccv-lower-tile-transfers{in-lane},canonicalize,cse))' \
// RUN:   | FileCheck %s --check-prefix=IN-LANE

!rows = memref<2x4xf32, strided<[?, 1]>>

//   CHECK-LABEL: func @by_row
// CHECK-COUNT-2: vector.load {{.*}} vector<4xf32>
// CHECK-COUNT-2: vector.store {{.*}} vector<4xf32>
func.func @by_row(%from: !rows, %to: !rows) attributes {ccv.kernel} {
  %c0 = arith.constant 0 : index
  %pad = ub.poison : f32
  %tile = vector.transfer_read %from[%c0, %c0], %pad {in_bounds = [true, true]}
      : !rows, vector<2x4xf32>
  vector.transfer_write %tile, %to[%c0, %c0] {in_bounds = [true, true]}
      : vector<2x4xf32>, !rows
  return
}

// CHECK-LABEL: func @packed_columns
//       CHECK: %[[ALL:.*]] = vector.load {{.*}} vector<8xf32>
//   CHECK-NOT: vector.load
//       CHECK: vector.shuffle %[[ALL]], %{{.*}} [0, 2, 4, 6]
//       CHECK: vector.shuffle %[[ALL]], %{{.*}} [1, 3, 5, 7]
func.func @packed_columns(%from: memref<2x4xf32, strided<[1, 2]>>, %to: !rows)
    attributes {ccv.kernel} {
  %c0 = arith.constant 0 : index
  %pad = ub.poison : f32
  %tile = vector.transfer_read %from[%c0, %c0], %pad {in_bounds = [true, true]}
      : memref<2x4xf32, strided<[1, 2]>>, vector<2x4xf32>
  vector.transfer_write %tile, %to[%c0, %c0] {in_bounds = [true, true]}
      : vector<2x4xf32>, !rows
  return
}

//   CHECK-LABEL: func @spaced_columns
// CHECK-COUNT-4: vector.store {{.*}} vector<2xf32>
func.func @spaced_columns(%from: !rows, %to: memref<2x4xf32, strided<[1, 9]>>)
    attributes {ccv.kernel} {
  %c0 = arith.constant 0 : index
  %pad = ub.poison : f32
  %tile = vector.transfer_read %from[%c0, %c0], %pad {in_bounds = [true, true]}
      : !rows, vector<2x4xf32>
  vector.transfer_write %tile, %to[%c0, %c0] {in_bounds = [true, true]}
      : vector<2x4xf32>, memref<2x4xf32, strided<[1, 9]>>
  return
}

//   CHECK-LABEL: func @by_element
// CHECK-COUNT-8: vector.load {{.*}} vector<1xf32>
func.func @by_element(%from: memref<2x4xf32, strided<[?, ?]>>, %to: !rows)
    attributes {ccv.kernel} {
  %c0 = arith.constant 0 : index
  %pad = ub.poison : f32
  %tile = vector.transfer_read %from[%c0, %c0], %pad {in_bounds = [true, true]}
      : memref<2x4xf32, strided<[?, ?]>>, vector<2x4xf32>
  vector.transfer_write %tile, %to[%c0, %c0] {in_bounds = [true, true]}
      : vector<2x4xf32>, !rows
  return
}

// Upstream lowers these.
// CHECK-LABEL: func @not_a_kernel
//       CHECK: vector.transfer_read
//       CHECK: vector.transfer_write
func.func @not_a_kernel(%from: !rows, %to: !rows) {
  %c0 = arith.constant 0 : index
  %pad = ub.poison : f32
  %tile = vector.transfer_read %from[%c0, %c0], %pad {in_bounds = [true, true]}
      : !rows, vector<2x4xf32>
  vector.transfer_write %tile, %to[%c0, %c0] {in_bounds = [true, true]}
      : vector<2x4xf32>, !rows
  return
}

//   IN-LANE-LABEL: func @in_lane
// IN-LANE-COUNT-4: vector.load {{.*}} vector<4xf32>
//         IN-LANE: vector.shuffle {{.*}} [0, 2, 8, 10, 4, 6, 12, 14]
func.func @in_lane(%from: memref<2x8xf32, strided<[1, 2]>>, %to: memref<2x8xf32>)
    attributes {ccv.kernel} {
  %c0 = arith.constant 0 : index
  %pad = ub.poison : f32
  %tile = vector.transfer_read %from[%c0, %c0], %pad {in_bounds = [true, true]}
      : memref<2x8xf32, strided<[1, 2]>>, vector<2x8xf32>
  vector.transfer_write %tile, %to[%c0, %c0] {in_bounds = [true, true]}
      : vector<2x8xf32>, memref<2x8xf32>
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
  %c0 = arith.constant 0 : index
  %pad = ub.poison : f32
  %tile = vector.transfer_read %columns[%c0, %c0], %pad {in_bounds = [true, true]}
      : memref<2x4xf32, strided<[1, 2]>>, vector<2x4xf32>
  vector.transfer_write %tile, %rows[%c0, %c0] {in_bounds = [true, true]}
      : vector<2x4xf32>, !rows
  return
}

// CHECK-LABEL: func @streamed
//       CHECK: vector.store {{.*}} {alignment = 64 : i64, nontemporal = true}
func.func @streamed(%from: memref<16xf32>, %to: memref<?xf32>, %at: index)
    attributes {ccv.kernel} {
  %line = memref.subview %to[%at] [16] [1] {ccv.streamed}
      : memref<?xf32> to memref<16xf32, strided<[1], offset: ?>>
  %c0 = arith.constant 0 : index
  %pad = ub.poison : f32
  %tile = vector.transfer_read %from[%c0], %pad {in_bounds = [true]}
      : memref<16xf32>, vector<16xf32>
  vector.transfer_write %tile, %line[%c0] {in_bounds = [true]}
      : vector<16xf32>, memref<16xf32, strided<[1], offset: ?>>
  return
}
