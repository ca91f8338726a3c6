// Each run plants one mistake in a program that is otherwise right.

// DEFINE: %{lower} = ccv-opt --generate-runtime-verification=verbose-level=0 \
// DEFINE:   --ccv-cpu-pipeline='parallel=false checks=false'
// DEFINE: %{fails} = %{lower} | %exits 1 %run_main 2>&1 | FileCheck %s --implicit-check-not=finished
// RUN: cat %s | %{lower} | %run_main | FileCheck %s
// RUN: sed 's/\[0, 1, 2\]/[1, 1, 2]/' %s | %{fails} --check-prefix=R1
// RUN: sed 's/\[0, 1, 2\]/[0, 2, 1]/' %s | %{fails} --check-prefix=R2
// RUN: sed 's/\[0, 1, 2\]/[0, 1, 4]/' %s | %{fails} --check-prefix=R3
// RUN: sed 's/\[3, 0\]/[4, 0]/' %s | %{fails} --check-prefix=R4
// RUN: sed 's/\[3, 0\]/[3, 3]/' %s | %{fails} --check-prefix=R5
// RUN: sed 's/\[2, 1\]/[3, 1]/' %s | %{fails} --check-prefix=R6
// RUN: sed 's/^!given = tensor<4x5x2/!given = tensor<4x6x2/' %s | %{fails} --check-prefix=CHANNELS
// RUN: sed 's/^!given = tensor<4x5x2/!given = tensor<4x5x1/' %s | %{fails} --check-prefix=WIDTH

// The CPU pipeline has the same checks by default.
// REDEFINE: %{lower} = ccv-opt --ccv-cpu-pipeline=parallel=false
// RUN: cat %s | %{lower} | %run_main | FileCheck %s
// RUN: sed 's/\[0, 1, 2\]/[0, 1, 4]/' %s | %{fails} --check-prefix=R3
// RUN: sed 's/\[3, 0\]/[4, 0]/' %s | %{fails} --check-prefix=R4
// RUN: sed 's/\[3, 0\]/[3, 3]/' %s | %{fails} --check-prefix=R5
// RUN: sed 's/\[2, 1\]/[3, 1]/' %s | %{fails} --check-prefix=R6
// RUN: sed 's/^!given = tensor<4x5x2/!given = tensor<4x6x2/' %s | %{fails} --check-prefix=CHANNELS

// CHECK: finished
// R1: R1: offsets: expected a first offset of 0, found otherwise at run time
// R2: R2: offsets
// R3: R3: offsets
// R4: R4: slots
// R5: R5: slots
// R6: R6: accepted
// CHANNELS: C5: state_pool: expected C in dimension 1
// WIDTH: C5: state_pool: expected W of at least P

!given = tensor<4x5x2xf32>
!pool = tensor<?x?x?xf32>
!tokens = tensor<3x5xf32>
!pair = tensor<2xi32>

func.func @step(%pool: !pool) -> !pool {
  %x = arith.constant dense<1.0> : !tokens
  %w = arith.constant dense<1.0> : tensor<5x1x3xf32>
  %drafts = arith.constant dense<1.0> : tensor<2x2x5xf32>
  %offsets = arith.constant dense<[0, 1, 2]> : tensor<3xi32>
  %slots = arith.constant dense<[3, 0]> : !pair
  %accepted = arith.constant dense<[2, 1]> : !pair
  %r:2 = ccv.pooled_causal_conv input(%x : !tokens) weight(%w : tensor<5x1x3xf32>)
      offsets(%offsets : tensor<3xi32>) state_pool(%pool : !pool) slots(%slots : !pair)
      output(%x : !tokens)
  %committed = ccv.commit_state state_pool(%r#1 : !pool) slots(%slots : !pair)
      state_update(%drafts : tensor<2x2x5xf32>) accepted(%accepted : !pair)
  return %committed : !pool
}

func.func @main() {
  %given = arith.constant dense<0.0> : !given
  %pool = tensor.cast %given : !given to !pool
  %after = call @step(%pool) : (!pool) -> !pool
  vector.print str "finished\n"
  return
}
