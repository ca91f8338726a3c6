// REQUIRES: nvptx-target
// DEFINE: %{ptx} = mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64 -mcpu=sm_120
// RUN: ccv-opt %s --ccv-cuda-keep-products-rounded -o %t
// RUN: FileCheck %s --input-file=%t
// RUN: cat %t | %{ptx} | FileCheck %s --check-prefix=SCALAR

// By itself LLVM packs the products. Once this fails, delete the pass.
// RUN: cat %s | %{ptx} > %t.packed.ptx
// RUN: FileCheck %s --input-file=%t.packed.ptx --check-prefix=PACKED

// The fault is the assembler's, which fuses two instructions that each ask to be rounded.
// Delete the pass too once the oldest assembler that ccv supports on sm_120 does not.
// test/Kernel/CUDA/contraction.test shows that it leaves ccv's kernels alone.
// RUN: %if cuda-tools && older-assemblers %{ \
// RUN:   %ptxas_12_8 -arch=sm_120 %t.packed.ptx -o %t.cubin && \
// RUN:   nvdisasm %t.cubin | FileCheck %s --check-prefix=UPSTREAM %}
// UPSTREAM-COUNT-2: FFMA

!pair = vector<2xf32>

//    CHECK-LABEL: func @product_and_sum
//  CHECK-COUNT-2: llvm.call_intrinsic "llvm.nvvm.mul.rn.f"
//     CHECK-NEXT: %[[PRODUCTS:.*]] = llvm.insertelement
//     CHECK-NEXT: llvm.fadd %[[PRODUCTS]], %arg2 : vector<2xf32>
// SCALAR-COUNT-2: mul.rn.f32 %
//         SCALAR: add.rn.f32x2
//         PACKED: mul.rn.f32x2
//         PACKED: add.rn.f32x2
llvm.func @product_and_sum(%a: !pair, %b: !pair, %c: !pair, %to: !llvm.ptr)
    attributes {nvvm.kernel} {
  %product = llvm.fmul %a, %b : !pair
  %sum = llvm.fadd %product, %c : !pair
  llvm.store %sum, %to : !pair, !llvm.ptr
  llvm.return
}

// LLVM's vectorizer could pair up a scalar f32, but f64 has no packed form.
// CHECK-LABEL: func @scalars
//  CHECK-NEXT: llvm.call_intrinsic "llvm.nvvm.mul.rn.f"(%arg0, %arg0)
//  CHECK-NEXT: llvm.fmul %arg1, %arg1 : f64
llvm.func @scalars(%x: f32, %y: f64) {
  %single = llvm.fmul %x, %x : f32
  %double = llvm.fmul %y, %y : f64
  llvm.return
}
