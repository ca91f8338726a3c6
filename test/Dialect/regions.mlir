// RUN: ccv-opt %s | ccv-opt | FileCheck %s
// RUN: ccv-opt %s --mlir-print-op-generic | ccv-opt | FileCheck %s
// RUN: ccv-opt %s --emit-bytecode | ccv-opt | FileCheck %s
// RUN: ccv-opt %s --canonicalize | FileCheck %s --check-prefix=CANONICAL
// RUN: ccv-opt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --buffer-deallocation-pipeline | FileCheck %s --check-prefix=BUFFERS
// RUN: ccv-opt %s --transform-preload-library=transform-library-paths=%docs/examples/tile.mlir \
// RUN:   --transform-interpreter --canonicalize | FileCheck %s --check-prefix=TILED
// RUN: ccv-opt %s --generate-runtime-verification | FileCheck %s --check-prefix=CHECKED

!x = tensor<?x8xbf16>
!w = tensor<8x1x3xbf16>
!s = tensor<1x8x2xbf16>

// CHECK-LABEL: func @both
//       CHECK: final_state(
//  CHECK-NEXT: producer(%arg3, %arg4, %arg5 : tensor<8xf32>, tensor<?x1xi1>, f32) {
//  CHECK-NEXT: ^bb0(%{{.*}}: f32, %{{.*}}: f32, %{{.*}}: i1, %{{.*}}: f32):
//       CHECK: consumer(%arg6 : tensor<?x8xbf16>) {
//       CHECK: ccv.yield

// A residual is added in place.
// BUFFERS-LABEL: func @both
//   BUFFERS-NOT: memref.alloc
//       BUFFERS: output(%arg6
//       BUFFERS: consumer(%arg6

// Only what has channels is cut.
// TILED-LABEL: func @both
//       TILED: scf.for
//       TILED: producer(%{{.*}}, %arg4, %arg5 : tensor<1xf32>, tensor<?x1xi1>, f32)
//       TILED: consumer(%{{.*}} : tensor<?x1xbf16>)

// CHECKED-LABEL: func @both
//       CHECKED: C13: producer input 1: expected N in dimension 0
//       CHECKED: C13: consumer input 0: expected N in dimension 0
func.func @both(%x: tensor<?x8xf32>, %w: !w, %s: !s, %scale: tensor<8xf32>,
                %mask: tensor<?x1xi1>, %fill: f32, %r: !x) -> (!x, !s) {
  %y, %f = ccv.varlen_causal_conv input(%x : tensor<?x8xf32>) weight(%w : !w)
      initial_state(%s : !s) output(%r : !x) final_state(%s : !s)
      producer(%scale, %mask, %fill : tensor<8xf32>, tensor<?x1xi1>, f32) {
      ^bb0(%token: f32, %factor: f32, %keeps: i1, %other: f32):
        %scaled = arith.mulf %token, %factor : f32
        %kept = arith.select %keeps, %scaled, %other : f32
        %sample = arith.truncf %kept : f32 to bf16
        ccv.yield %sample : bf16
      }
      consumer(%r : !x) {
      ^bb0(%result: bf16, %residual: bf16):
        %sum = arith.addf %result, %residual : bf16
        ccv.yield %sum : bf16
      }
  return %y, %f : !x, !s
}

// CHECK-LABEL: func @one
//   CHECK-NOT: producer
//       CHECK: consumer {
//       CHECK: ccv.yield on_padding

// Upstream's pattern for the cast and ccv's for the bias both copy the op.
// CANONICAL-LABEL: func @one
//  CANONICAL-NEXT: ccv.pooled_causal_conv
//  CANONICAL-NEXT: input(%arg0 : tensor<4x8xbf16>)
//   CANONICAL-NOT: bias
//       CANONICAL: consumer {
//       CANONICAL: math.exp
func.func @one(%x: tensor<4x8xbf16>, %w: !w, %pool: !s, %y: !x) -> (!x, !s) {
  %tokens = tensor.cast %x : tensor<4x8xbf16> to !x
  %zeros = arith.constant dense<0.0> : tensor<8xbf16>
  %out, %new = ccv.pooled_causal_conv input(%tokens : !x) weight(%w : !w)
      bias(%zeros : tensor<8xbf16>) state_pool(%pool : !s) output(%y : !x)
      consumer {
      ^bb0(%result: bf16):
        %power = math.exp %result : bf16
        ccv.yield on_padding %power : bf16
      }
  return %out, %new : !x, !s
}
