// `cloneRegionBefore` reads the first block of an empty region if the builder has a
// listener, and `mlir::clone` calls it for each region. Once this fails, a convolution's
// absent producer or consumer can be an empty region: see `$fused` in CCVOps.td.
// The pattern that clones here is one of upstream's tests.
// RUN: split-file %s %t
// DEFINE: %{clone} = mlir-opt --allow-unregistered-dialect --test-legalize-patterns
// RUN: not --crash %{clone} %t/empty.mlir

// The same pattern clones a region that has a block.
// RUN: %{clone} %t/block.mlir | FileCheck %s
// CHECK: ^bb1:
// CHECK-NEXT: "test.valid"

//--- empty.mlir
func.func @empty() {
  "test.region"() ({}) {legalizer.should_clone} : () -> ()
  "test.return"() : () -> ()
}

//--- block.mlir
func.func @block() {
  "test.region"() ({
    "test.valid"() : () -> ()
  }) {legalizer.should_clone} : () -> ()
  "test.return"() : () -> ()
}
