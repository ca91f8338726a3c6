// RUN: ccv-opt %s --resolve-ranked-shaped-type-result-dims --canonicalize \
// RUN:   | FileCheck %s --check-prefix=SHAPES
// RUN: ccv-opt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   | FileCheck %s --check-prefix=BUFFERS

!tokens = tensor<?x?xf32>
!weight = tensor<?x1x3xf32>
!ints = tensor<?xi32>
!state = tensor<?x?x2xf32>

// The sizes come from the inputs, and then nothing needs the op.
// SHAPES-LABEL: func @result_shapes
//    SHAPES-DAG: %[[N:.*]] = tensor.dim %arg0, %c0
//    SHAPES-DAG: %[[B:.*]] = tensor.dim %arg3, %c0
//    SHAPES-NOT: ccv.
//        SHAPES: return %[[N]], %[[B]]
func.func @result_shapes(%x: !tokens, %w: !weight, %o: !ints, %s: !state,
                         %y: !tokens, %f: !state) -> (index, index) {
  %r:2 = ccv.varlen_causal_conv input(%x : !tokens) weight(%w : !weight)
      offsets(%o : !ints) initial_state(%s : !state)
      output(%y : !tokens) final_state(%f : !state)
  %c0 = arith.constant 0 : index
  %n = tensor.dim %r#0, %c0 : !tokens
  %b = tensor.dim %r#1, %c0 : !state
  return %n, %b : index, index
}

// BUFFERS-LABEL: func @state_in_place
//   BUFFERS-NOT: memref.{{alloc|copy}}
//       BUFFERS: initial_state(%arg3
//  BUFFERS-NEXT: output(%arg4
//  BUFFERS-NEXT: final_state(%arg3
func.func @state_in_place(%x: !tokens, %w: !weight, %o: !ints, %s: !state,
                          %y: !tokens) -> (!tokens, !state) {
  %r:2 = ccv.varlen_causal_conv input(%x : !tokens) weight(%w : !weight)
      offsets(%o : !ints) initial_state(%s : !state)
      output(%y : !tokens) final_state(%s : !state)
  return %r#0, %r#1 : !tokens, !state
}

// The output may not be written over the input.
// BUFFERS-LABEL: func @output_out_of_place
//       BUFFERS: %[[NEW:.*]] = memref.alloc
//   BUFFERS-NOT: memref.copy
//       BUFFERS: output(%[[NEW]]
func.func @output_out_of_place(%x: !tokens, %w: !weight, %o: !ints, %s: !state)
    -> (!tokens, !state) {
  %r:2 = ccv.varlen_causal_conv input(%x : !tokens) weight(%w : !weight)
      offsets(%o : !ints) initial_state(%s : !state)
      output(%x : !tokens) final_state(%s : !state)
  return %r#0, %r#1 : !tokens, !state
}

// BUFFERS-LABEL: func @one_tensor_for_two_destinations
//       BUFFERS: memref.alloc
//       BUFFERS: final_state(%[[FIRST:[a-z0-9_]+]] :
//   BUFFERS-NOT: state_update(%[[FIRST]] :
//       BUFFERS: return
func.func @one_tensor_for_two_destinations(
    %x: !tokens, %w: !weight, %o: !ints, %s: !state, %y: !tokens, %e: !state)
    -> (!state, !state) {
  %r:3 = ccv.varlen_causal_conv state_update_capacity(2)
      input(%x : !tokens) weight(%w : !weight) offsets(%o : !ints)
      initial_state(%s : !state) capture_count(%o : !ints)
      output(%y : !tokens) final_state(%e : !state) state_update(%e : !state)
  return %r#1, %r#2 : !state, !state
}
