// A [B, C, L] batch is stacked as [B, L, C], and keeps its strides.

// RUN: ccv-opt %s --emit-bytecode | ccv-opt --convert-ccv-to-linalg --ccv-cpu-pipeline \
// RUN:   | %run_main | FileCheck %s
// RUN: ccv-opt %s --convert-ccv-to-linalg=form=gather --ccv-cpu-pipeline | %run_main | FileCheck %s
// RUN: ccv-opt %s | ccv-opt --ccv-cpu-pipeline=parallel=false | %run_main | FileCheck %s

// RUN: sed 's/^!given = memref<2/!given = memref<1/' %s \
// RUN:   | ccv-opt --ccv-cpu-pipeline=parallel=false \
// RUN:   | %exits 1 %run_main 2>&1 | FileCheck %s --check-prefix=OTHER
// OTHER: C{{[13]}}: input: expected

!batch = memref<2x2x3xf32>
!stack = memref<2x3x2xf32, strided<[6, 1, 3]>>
!weight = memref<2x1x2xf32>
!given = memref<2x2x1xf32>
!states = memref<?x2x1xf32>

memref.global constant @x : !batch =
    dense<[[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], [[7.0, 8.0, 9.0], [1.0, 3.0, 5.0]]]>
memref.global constant @w : !weight = dense<[[[10.0, 1.0]], [[100.0, 1.0]]]>
memref.global @state : !given = dense<5.0>

func.func private @printMemrefF32(memref<*xf32>)

func.func @main() {
  %x = memref.get_global @x : !batch
  %w = memref.get_global @w : !weight
  %given = memref.get_global @state : !given
  %state = memref.cast %given : !given to !states
  %y = memref.alloca() : !batch
  %input = memref.transpose %x (b, c, l) -> (b, l, c) : !batch to !stack
  %output = memref.transpose %y (b, c, l) -> (b, l, c) : !batch to !stack

  // CHECK:      [51, 12, 23]
  // CHECK-NEXT: [504, 405, 506]
  // CHECK-NEXT: [57, 78, 89]
  // CHECK-NEXT: [501, 103, 305]
  ccv.varlen_causal_conv input(%input : !stack) weight(%w : !weight)
      initial_state(%state : !states) output(%output : !stack) final_state(%state : !states)
  %0 = memref.cast %y : !batch to memref<*xf32>
  call @printMemrefF32(%0) : (memref<*xf32>) -> ()
  return
}
