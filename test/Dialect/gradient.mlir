// RUN: ccv-opt %s | ccv-opt | FileCheck %s
// RUN: ccv-opt %s --mlir-print-op-generic | ccv-opt | FileCheck %s
// RUN: ccv-opt %s --emit-bytecode | ccv-opt | FileCheck %s
// RUN: ccv-opt %s --canonicalize | FileCheck %s --check-prefix=CANONICAL
// RUN: ccv-opt %s --ccv-prepare-gradients --ccv-bufferize | FileCheck %s --check-prefix=BUFFERS
// RUN: ccv-opt %s --convert-ccv-to-linalg | not grep ccv
// RUN: ccv-opt %s --convert-ccv-to-linalg=form=gather | not grep -E 'ccv|scf'
// RUN: ccv-opt %s --generate-runtime-verification --ccv-cpu-pipeline -o /dev/null
// RUN: ccv-opt %s --ccv-cuda-pipeline | FileCheck %s --check-prefix=CUDA

// RUN: sed 's/^!given = .*/!given = tensor<?x9xbf16>/' %s | not ccv-opt 2>&1 | FileCheck %s --check-prefix=SHAPE
// RUN: sed 's/^!given = .*/!given = tensor<?x8xf32>/' %s | not ccv-opt 2>&1 | FileCheck %s --check-prefix=TYPE
// RUN: sed 's/^!scratch = .*/!scratch = memref<23xf32>/' %s | not ccv-opt 2>&1 | FileCheck %s --check-prefix=SCRATCH
// RUN: sed 's/initial_state_grad(%%ds/initial_state_grad(%%s/' %s | not ccv-opt 2>&1 | FileCheck %s --check-prefix=MEMORY
// SHAPE: error: C14: output_grad: expected shape [N, C] = [?, 8], found [?, 9]
// TYPE: error: C7: output_grad: expected element type bf16, found f32
// SCRATCH: error: C14: scratch: expected at least 3 * 8 elements, found 23
// MEMORY: error: memory: initial_state_grad: expected memory of its own, found an overlap with initial_state

!tokens = tensor<?x8xbf16>
!given = tensor<?x8xbf16>
!weight = tensor<8x1x3xf32>
!state = tensor<?x8x4xbf16>

// CHECK-LABEL: func @on_tensors
//       CHECK: %input_grad, %weight_grad, %initial_state_grad = ccv.varlen_causal_conv_grad activation("swish") dilation(2){{$}}
//       CHECK:   output_grad(%arg4 : tensor<?x8xbf16>)
//  CHECK-NEXT:   final_state_grad(%arg3 : tensor<?x8x4xbf16>)
//  CHECK-NEXT:   input_grad(%arg0 : tensor<?x8xbf16>)

// CANONICAL: %weight_grad, %initial_state_grad = ccv.varlen_causal_conv_grad activation("silu")

// A destination that is an input too gets a buffer of its own.
// BUFFERS-LABEL: func @on_tensors
//   BUFFERS-NOT:   memref.copy
//   BUFFERS-NOT:   input_grad
//       BUFFERS:   weight_grad(%alloc
//  BUFFERS-NEXT:   initial_state_grad(%alloc
//  BUFFERS-NEXT:   scratch([[ROWS:%.+]] : memref<?xf32>)
//       BUFFERS:   memref.dealloc [[ROWS]]

// CUDA-LABEL: func @on_tensors
// CUDA-COUNT-2: gpu.launch_func
func.func @on_tensors(%x: !tokens, %w: !weight, %o: tensor<?xi32>, %s: !state, %dy: !given)
    -> (!weight, !state) {
  %r:3 = ccv.varlen_causal_conv_grad activation("swish") dilation(2)
      input(%x : !tokens) weight(%w : !weight) offsets(%o : tensor<?xi32>)
      initial_state(%s : !state) output_grad(%dy : !given) final_state_grad(%s : !state)
      input_grad(%x : !tokens) weight_grad(%w : !weight) initial_state_grad(%s : !state)
  return %r#1, %r#2 : !weight, !state
}

!rows = memref<6x8xf32>
!states = memref<2x8x1xf32>
!scratch = memref<24xf32>

// CHECK-LABEL: func @on_memrefs
//       CHECK:   scratch(%arg6 : memref<24xf32>)
func.func @on_memrefs(%x: !rows, %w: memref<8x1x2xf32>, %s: !states, %dy: !rows,
                      %db: memref<8xf32>, %ds: !states, %scratch: !scratch) {
  ccv.varlen_causal_conv_grad input(%x : !rows) weight(%w : memref<8x1x2xf32>)
      initial_state(%s : !states) output_grad(%dy : !rows) bias_grad(%db : memref<8xf32>)
      initial_state_grad(%ds : !states) scratch(%scratch : !scratch)
  return
}
