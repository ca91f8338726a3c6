// RUN: ccv-opt %s --ccv-cpu-lower-assertions | FileCheck %s --check-prefixes=CHECK,EXIT
// RUN: ccv-opt %s --ccv-cpu-lower-assertions=in-frame \
// RUN:   | FileCheck %s --check-prefixes=CHECK,FRAME --implicit-check-not=errx

// A message may have a percent sign, so it is not the format. Equal ones share a global.
// CHECK-LABEL: func @twice
//       CHECK: %[[FAILS:.*]] = arith.xori %arg0, %true
//  CHECK-NEXT: scf.if %[[FAILS]]
//   EXIT-NEXT:   %[[STATUS:.*]] = llvm.mlir.constant(1 : i32)
//   EXIT-NEXT:   %[[FORMAT:.*]] = llvm.mlir.addressof @[[FORMAT_NAME:.*]] :
//  CHECK-NEXT:   %[[TEXT:.*]] = llvm.mlir.addressof @[[NAME:.*]] :
//   EXIT-NEXT:   llvm.call @errx(%[[STATUS]], %[[FORMAT]], %[[TEXT]])
//  FRAME-NEXT:   llvm.call @ccvFail(%[[TEXT]])
//       CHECK: scf.if
//       CHECK:   llvm.mlir.addressof @[[NAME]] :
//   CHECK-NOT: cf.assert
func.func @twice(%first: i1, %second: i1) {
  cf.assert %first, "over 100%"
  cf.assert %second, "over 100%"
  return
}

// Another module could not see the handler.
// CHECK: module @nested
// CHECK:   cf.assert
module @nested {
  func.func @kept(%holds: i1) {
    cf.assert %holds, "elsewhere"
    return
  }
}

//  EXIT: llvm.mlir.global private constant @[[FORMAT_NAME]]("%s\00")
// CHECK: llvm.mlir.global private constant @[[NAME]]("over 100%\00")
