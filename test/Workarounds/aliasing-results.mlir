// DEFINE: %{run} = mlir-opt --convert-linalg-to-loops --convert-scf-to-cf --convert-to-llvm \
// DEFINE:   --reconcile-unrealized-casts | %run_main
// RUN: ccv-opt %s --ccv-bufferize | %{run} | FileCheck %s --match-full-lines
// CHECK: 1
// CHECK-NEXT: 2

// At a call, upstream takes it that no two results share a buffer, so a write to one
// shows in the other. Once this fails, delete `separateResults` in PrepareTensors.cpp.
// RUN: mlir-opt %s --one-shot-bufferize=bufferize-function-boundaries | %{run} \
// RUN:   | FileCheck %s --check-prefix=UPSTREAM --match-full-lines
// UPSTREAM-COUNT-2: 2

!t = tensor<4xi32>

func.func private @twice(%x: i32) -> (!t, !t) {
  %all = tensor.splat %x : !t
  return %all, %all : !t, !t
}

func.func @write_one(%i: index, %j: index) {
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %a, %b = call @twice(%one) : (i32) -> (!t, !t)
  %changed = tensor.insert %two into %a[%i] : !t
  %old = tensor.extract %b[%j] : !t
  %new = tensor.extract %changed[%j] : !t
  vector.print %old : i32
  vector.print %new : i32
  return
}

func.func @main() {
  %first = arith.constant 0 : index
  call @write_one(%first, %first) : (index, index) -> ()
  return
}
