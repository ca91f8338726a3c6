// A batch of equal lengths needs no offsets, and one in slot order no slots.

// RUN: ccv-opt %s --emit-bytecode | ccv-opt --convert-ccv-to-linalg \
// RUN:   | mlir-opt --one-shot-bufferize=bufferize-function-boundaries \
// RUN:       --convert-linalg-to-loops --expand-strided-metadata --lower-affine \
// RUN:       --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts \
// RUN:   | %run_main | FileCheck %s
// RUN: ccv-opt %s --convert-ccv-to-linalg=form=gather --ccv-cpu-pipeline | %run_main | FileCheck %s
// RUN: ccv-opt %s | ccv-opt --generate-runtime-verification --ccv-cpu-pipeline=parallel=false \
// RUN:   | %run_main | FileCheck %s
// RUN: ccv-opt %s --ccv-cuda-pipeline \
// RUN:   | mlir-opt --gpu-async-region --convert-linalg-to-loops --convert-scf-to-cf \
// RUN:       --expand-strided-metadata --gpu-to-llvm --reconcile-unrealized-casts \
// RUN:   | %on_simulator %run_main --shared-libs=%mgpu_runtime | FileCheck %s

// RUN: sed 's/^!given = tensor<2/!given = tensor<3/' %s \
// RUN:   | ccv-opt --ccv-cpu-pipeline=parallel=false \
// RUN:   | %exits 1 %run_main 2>&1 | FileCheck %s --check-prefix=UNEVEN
// UNEVEN: C3: input: expected a multiple of B tokens

!tokens = tensor<4x1xf32>
!weight = tensor<1x1x2xf32>
!given = tensor<2x1x1xf32>
!states = tensor<?x1x1xf32>

func.func private @printMemrefF32(tensor<*xf32> {bufferization.access = "read"})

func.func @main() {
  %x = arith.constant dense<[[1.0], [2.0], [3.0], [4.0]]> : !tokens
  %w = arith.constant dense<[[[10.0, 1.0]]]> : !weight
  %given = arith.constant dense<5.0> : !given
  %old = tensor.cast %given : !given to !states
  %y = tensor.empty() : !tokens

  // CHECK:      [51]
  // CHECK-NEXT: [12]
  // CHECK-NEXT: [53]
  // CHECK-NEXT: [34]
  %first, %pool = ccv.varlen_causal_conv input(%x : !tokens) weight(%w : !weight)
      initial_state(%old : !states) output(%y : !tokens) final_state(%old : !states)
  %0 = tensor.cast %first : !tokens to tensor<*xf32>
  call @printMemrefF32(%0) : (tensor<*xf32>) -> ()

  // CHECK:      [21]
  // CHECK-NEXT: [12]
  // CHECK-NEXT: [43]
  // CHECK-NEXT: [34]
  %second, %unused = ccv.pooled_causal_conv input(%x : !tokens) weight(%w : !weight)
      state_pool(%pool : !states) output(%y : !tokens)
  %1 = tensor.cast %second : !tokens to tensor<*xf32>
  call @printMemrefF32(%1) : (tensor<*xf32>) -> ()
  return
}
