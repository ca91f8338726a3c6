// DEFINE: %{lower} = mlir-opt --convert-scf-to-cf --convert-to-llvm
// RUN: ccv-opt %s --ccv-cpu-lower-assertions | %{lower} | %exits 1 %run_main 2>&1 | FileCheck %s
// CHECK: the reason

// Upstream calls `puts` and then `abort`, which does not flush a pipe. Once this fails,
// `ccv-cpu-lower-assertions` is needed only for its exit status and for `in-frame`.
// RUN: %{lower} %s | not --crash %run_main 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UPSTREAM --allow-empty
// UPSTREAM-NOT: the reason

func.func @main() {
  %false = arith.constant false
  cf.assert %false, "the reason"
  return
}
