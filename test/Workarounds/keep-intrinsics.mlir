// REQUIRES: nvptx-target
// RUN: ccv-opt %s --ccv-cuda-keep-intrinsics -o %t
// RUN: FileCheck %s --input-file=%t
// RUN: mlir-opt %t --convert-gpu-to-nvvm --nvvm-attach-target=chip=sm_80 \
// RUN:   --gpu-module-to-binary=format=isa | FileCheck %s --check-prefix=PTX --implicit-check-not=call
// PTX: sqrt.rn.f32

// Upstream refuses each of these ops, though NVPTX needs no library for them. Take an op
// that it no longer refuses out of the pass, and delete the pass with the last one.
// RUN: mlir-opt %s --split-input-file --convert-gpu-to-nvvm --verify-diagnostics

// CHECK: llvm.call_intrinsic "llvm.copysign"(%arg0, %arg1)
gpu.module @copysign {
  llvm.func @f(%x: f32, %y: f32) -> f32 {
    // expected-error @below {{explicitly marked illegal}}
    %r = llvm.intr.copysign(%x, %y) : (f32, f32) -> f32
    llvm.return %r : f32
  }
}

// -----

// CHECK: llvm.call_intrinsic "llvm.fabs"(%arg0)
gpu.module @fabs {
  llvm.func @f(%x: f32) -> f32 {
    // expected-error @below {{explicitly marked illegal}}
    %r = llvm.intr.fabs(%x) : (f32) -> f32
    llvm.return %r : f32
  }
}

// -----

// CHECK: llvm.call_intrinsic "llvm.ceil"(%arg0)
gpu.module @ceil {
  llvm.func @f(%x: f32) -> f32 {
    // expected-error @below {{explicitly marked illegal}}
    %r = llvm.intr.ceil(%x) : (f32) -> f32
    llvm.return %r : f32
  }
}

// -----

// CHECK: llvm.call_intrinsic "llvm.floor"(%arg0)
gpu.module @floor {
  llvm.func @f(%x: f32) -> f32 {
    // expected-error @below {{explicitly marked illegal}}
    %r = llvm.intr.floor(%x) : (f32) -> f32
    llvm.return %r : f32
  }
}

// -----

// CHECK: llvm.call_intrinsic "llvm.roundeven"(%arg0)
gpu.module @roundeven {
  llvm.func @f(%x: f32) -> f32 {
    // expected-error @below {{explicitly marked illegal}}
    %r = llvm.intr.roundeven(%x) : (f32) -> f32
    llvm.return %r : f32
  }
}

// -----

// CHECK: llvm.call_intrinsic "llvm.round"(%arg0)
gpu.module @round {
  llvm.func @f(%x: f32) -> f32 {
    // expected-error @below {{explicitly marked illegal}}
    %r = llvm.intr.round(%x) : (f32) -> f32
    llvm.return %r : f32
  }
}

// -----

// CHECK: llvm.call_intrinsic "llvm.sqrt"(%arg0)
gpu.module @sqrt {
  llvm.func @f(%x: f32) -> f32 {
    // expected-error @below {{explicitly marked illegal}}
    %r = llvm.intr.sqrt(%x) : (f32) -> f32
    llvm.return %r : f32
  }
}

// -----

// Upstream takes this one as it is.
// CHECK: llvm.intr.trunc(%arg0)
gpu.module @trunc {
  llvm.func @f(%x: f32) -> f32 {
    %r = llvm.intr.trunc(%x) : (f32) -> f32
    llvm.return %r : f32
  }
}
