// RUN: ccv-opt %s --ccv-check-lowered --split-input-file --verify-diagnostics

llvm.func @lowered() -> i32 {
  %thread = nvvm.read.ptx.sreg.tid.x : i32
  llvm.return %thread : i32
}

// A script of transformations is no part of the program.
module attributes {transform.with_named_sequence} {
  transform.named_sequence @script(%root: !transform.any_op {transform.readonly}) {
    transform.yield
  }
}

// -----

// The casts around an op that is left would say nothing new, nor would its body.
llvm.func @left(%n: i64) {
  %index = builtin.unrealized_conversion_cast %n : i64 to index
  // expected-error @below {{'scf.for' op has no lowering in this pipeline}}
  scf.for %i = %index to %index step %index {
    %twice = arith.addi %i, %i : index
  }
  llvm.return
}

// -----

llvm.func @only_a_cast(%n: i64) -> f64 {
  // expected-error @below {{has no lowering in this pipeline}}
  %x = builtin.unrealized_conversion_cast %n : i64 to f64
  llvm.return %x : f64
}
