// Tiles and fuses by channels, and compares with the untiled functions.

// UNSUPPORTED: quick
// RUN: rm -rf %t && %install %t/prefix
// DEFINE: %{opt} = %t/prefix/bin/ccv-opt
// RUN: %{opt} %s --transform-interpreter --symbol-dce --canonicalize --cse > %t/both.mlir
// RUN: sed '/^  module attributes {transform/,/^  }/d' %t/both.mlir > %t/tiled.mlir
// RUN: FileCheck %s --input-file=%t/tiled.mlir --check-prefix=TILED
// RUN: %{opt} %t/tiled.mlir --one-shot-bufferize=bufferize-function-boundaries --cse --canonicalize --cse --canonicalize \
// RUN:   | FileCheck %s --check-prefix=BUFFERS

// RUN: sed '/^module attributes {transform/,$d' %s | %{opt} --ccv-cpu-pipeline \
// RUN:   | %run_main --shared-libs=%ccv_runtime | grep -v base@ > %t/expected
// RUN: %{opt} %t/tiled.mlir --ccv-cpu-pipeline \
// RUN:   | %run_main --shared-libs=%ccv_runtime | grep -v base@ | diff %t/expected -
// RUN: FileCheck %s --input-file=%t/expected --implicit-check-not=nan

!tokens = tensor<?x?xf32>
!weight = tensor<?x1x3xf32>
!ints = tensor<?xi32>
!state = tensor<?x?x2xf32>
!update = tensor<?x1x?xf32>
!any = tensor<*xf32>

// TILED-LABEL: func @in_place
//       TILED: scf.forall {{.*}} shared_outs
//       TILED: ccv.varlen_causal_conv
// BUFFERS-LABEL: func @in_place
//   BUFFERS-NOT: memref.{{alloc|copy}}
//       BUFFERS: initial_state(%[[SLICE:[a-z0-9_]+]]
//       BUFFERS: final_state(%[[SLICE]]
//   BUFFERS-NOT: memref.{{alloc|copy}}
//       BUFFERS: return
func.func @in_place(%x: !tokens, %w: !weight, %o: !ints, %s: !state, %y: !tokens)
    -> (!tokens, !state) {
  %r:2 = ccv.varlen_causal_conv activation("silu") {by_forall}
      input(%x : !tokens) weight(%w : !weight) offsets(%o : !ints)
      initial_state(%s : !state) output(%y : !tokens) final_state(%s : !state)
  return %r#0, %r#1 : !tokens, !state
}

// TILED-LABEL: func @between_two_ops
//       TILED: scf.for
//       TILED:   linalg.exp
//       TILED:   ccv.varlen_causal_conv
//       TILED:   linalg.erf
//       TILED:   scf.yield
func.func @between_two_ops(%x: !tokens, %w: !weight, %o: !ints, %s: !state, %y: !tokens)
    -> !tokens {
  %before = linalg.exp ins(%x : !tokens) outs(%y : !tokens) -> !tokens
  %r:2 = ccv.varlen_causal_conv
      input(%before : !tokens) weight(%w : !weight) offsets(%o : !ints)
      initial_state(%s : !state) output(%y : !tokens) final_state(%s : !state)
  %after = linalg.erf {consumer} ins(%r#0 : !tokens) outs(%y : !tokens) -> !tokens
  return %after : !tokens
}

//   TILED-LABEL: func @in_a_pool
// TILED-COUNT-2: scf.for
// BUFFERS-LABEL: func @in_a_pool
//   BUFFERS-NOT: memref.{{alloc|copy}}
//       BUFFERS: return
func.func @in_a_pool(%x: !tokens, %w: !weight, %o: !ints, %pool: !state, %y: !tokens,
                     %slots: !ints, %counts: !ints, %u: !update) -> (!tokens, !state) {
  %r:3 = ccv.pooled_causal_conv state_update_capacity(1) {by_for}
      input(%x : !tokens) weight(%w : !weight) offsets(%o : !ints) state_pool(%pool : !state)
      slots(%slots : !ints) capture_count(%counts : !ints)
      output(%y : !tokens) state_update(%u : !update)
  %committed = ccv.commit_state {by_for} state_pool(%r#1 : !state) slots(%slots : !ints)
      state_update(%r#2 : !update) accepted(%counts : !ints)
  return %r#0, %committed : !tokens, !state
}

func.func private @printMemrefF32(!any {bufferization.access = "read"})

func.func @print(%y: !tokens, %s: !state) {
  %0 = tensor.cast %y : !tokens to !any
  call @printMemrefF32(%0) : (!any) -> ()
  %1 = tensor.cast %s : !state to !any
  call @printMemrefF32(%1) : (!any) -> ()
  return
}

func.func @noise(%i: index, %j: index, %k: index) -> f32 {
  %n = affine.apply affine_map<(i, j, k) -> (i * 37 + j * 5 + k * 11)>(%i, %j, %k)
  %integer = arith.index_cast %n : index to i32
  %angle = arith.sitofp %integer : i32 to f32
  %noise = math.sin %angle : f32
  return %noise : f32
}

func.func @run(%n: index, %b: index, %c: index, %o: !ints, %slots: !ints, %counts: !ints) {
  %x = tensor.generate %n, %c {
  ^bb0(%i: index, %j: index):
    %v = func.call @noise(%i, %j, %i) : (index, index, index) -> f32
    tensor.yield %v : f32
  } : !tokens
  %w = tensor.generate %c {
  ^bb0(%i: index, %j: index, %k: index):
    %v = func.call @noise(%k, %i, %j) : (index, index, index) -> f32
    tensor.yield %v : f32
  } : !weight
  %s = tensor.generate %b, %c {
  ^bb0(%i: index, %j: index, %k: index):
    %v = func.call @noise(%i, %j, %k) : (index, index, index) -> f32
    tensor.yield %v : f32
  } : !state
  %y = tensor.empty(%n, %c) : !tokens
  %u = tensor.empty(%b, %c) : !update

  // The last sample of the first state is the second token, sin(48).
  // CHECK: [0, -0.768255]
  %0:2 = call @in_place(%x, %w, %o, %s, %y) : (!tokens, !weight, !ints, !state, !tokens) -> (!tokens, !state)
  call @print(%0#0, %0#1) : (!tokens, !state) -> ()
  %1 = call @between_two_ops(%x, %w, %o, %s, %y) : (!tokens, !weight, !ints, !state, !tokens) -> !tokens
  call @print(%1, %s) : (!tokens, !state) -> ()
  %2:2 = call @in_a_pool(%x, %w, %o, %s, %y, %slots, %counts, %u)
      : (!tokens, !weight, !ints, !state, !tokens, !ints, !ints, !update) -> (!tokens, !state)
  call @print(%2#0, %2#1) : (!tokens, !state) -> ()
  return
}

func.func @main() {
  %n = arith.constant 7 : index
  %b = arith.constant 2 : index
  %c = arith.constant 10 : index
  %offsets = arith.constant dense<[0, 2, 7]> : tensor<3xi32>
  %backwards = arith.constant dense<[1, 0]> : tensor<2xi32>
  %o = tensor.cast %offsets : tensor<3xi32> to !ints
  %slots = tensor.cast %backwards : tensor<2xi32> to !ints
  call @run(%n, %b, %c, %o, %slots, %slots) : (index, index, index, !ints, !ints, !ints) -> ()
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %a = transform.structured.match attributes{by_forall} in %root : (!op) -> !op
    %a1:2 = transform.structured.tile_using_forall %a tile_sizes [0, 4] : (!op) -> (!op, !op)
    %b = transform.structured.match attributes{by_for} in %root : (!op) -> !op
    %b1:2 = transform.structured.tile_using_for %b tile_sizes [0, 3] : (!op) -> (!op, !op)
    %c = transform.structured.match attributes{consumer} in %root : (!op) -> !op
    %c1:2 = transform.structured.fuse %c tile_sizes [0, 4] : (!op) -> (!op, !op)
    transform.yield
  }
}
