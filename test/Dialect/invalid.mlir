// RUN: ccv-opt %s --split-input-file --verify-diagnostics

func.func @c1_rank(%x: tensor<1x3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C1: input: expected shape [N, C], found [1, 3, 2]}}
  ccv.varlen_causal_conv input(%x : tensor<1x3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c1_unranked(%x: tensor<*xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C1: input: expected shape [N, C], found no rank}}
  ccv.varlen_causal_conv input(%x : tensor<*xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c1_no_channels(%x: tensor<3x0xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C1: input: expected at least 1 channel, found 0}}
  ccv.varlen_causal_conv input(%x : tensor<3x0xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c2_shape(%x: tensor<3x2xf32>, %w: tensor<2x2x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C2: weight: expected shape [C, 1, K] = [2, 1, ?], found [2, 2, 3]}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : tensor<2x2x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c2_dynamic_taps(%x: tensor<3x2xf32>, %w: tensor<2x1x?xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C2: weight: expected a static number of taps, found ?}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x?xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c2_no_taps(%x: tensor<3x2xf32>, %w: tensor<2x1x0xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C2: weight: expected at least 1 tap, found 0}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x0xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c3_type(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi64>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C3: offsets: expected element type i32, found i64}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi64>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c3_too_few(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<1xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C3: offsets: expected at least 2 elements, found 1}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<1xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c4_channels_known_from_weight(%x: tensor<3x?xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %b: tensor<3xf32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C4: bias: expected shape [C] = [2], found [3]}}
  ccv.varlen_causal_conv input(%x : tensor<3x?xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>) bias(%b : tensor<3xf32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c5_missing(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C5: initial_state: expected shape [B, C, P] = [2, 2, 2], found no operand}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c5_ignores_dilation(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C5: initial_state: expected shape [B, C, P] = [2, 2, 4], found [2, 2, 2]}}
  ccv.varlen_causal_conv dilation(2) input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c6_missing(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C6: capture_count: expected shape [B] = [2], found no operand}}
  ccv.varlen_causal_conv state_update_capacity(2) input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c6_without_capacity(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %n: tensor<2xi32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C6: capture_count: expected no operand, since state_update_capacity is 0, found [2]}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) capture_count(%n : tensor<2xi32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c6_type(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %n: tensor<2xindex>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C6: capture_count: expected element type i32, found index}}
  ccv.varlen_causal_conv state_update_capacity(2) input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) capture_count(%n : tensor<2xindex>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c7_data(%x: tensor<3x2xf64>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C7: input: expected element type f32, f16 or bf16, found f64}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf64>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c7_weight(%x: tensor<3x2xf16>, %w: tensor<2x1x3xbf16>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C7: weight: expected element type f16 or f32, found bf16}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf16>) weight(%w : tensor<2x1x3xbf16>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c7_bias(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %b: tensor<2xf16>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C7: bias: expected element type f32, found f16}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>) bias(%b : tensor<2xf16>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c7_output(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf16>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C7: output: expected element type f32, found f16}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf16>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c8_comes_before_c1(%x: tensor<f32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C8: activation: expected "none", "silu" or "swish", found "relu"}}
  ccv.varlen_causal_conv activation("relu") input(%x : tensor<f32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c9(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C9: dilation: expected at least 1, found -1}}
  ccv.varlen_causal_conv dilation(-1) input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c10(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C10: state_update_capacity: expected 0 to 8, found 9}}
  ccv.varlen_causal_conv state_update_capacity(9) input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c11_output(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<2x3xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{C11: output: expected shape [N, C] = [3, 2], found [2, 3]}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<2x3xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c11_final_state(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x3xf32>) {
  // expected-error @below {{C11: final_state: expected shape [B, C, P] = [2, 2, 2], found [2, 2, 3]}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x3xf32>)
  return
}

// -----

func.func @c11_state_update(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>, %u: tensor<2x1x2xf32>) {
  // expected-error @below {{C11: state_update: expected shape [B, U, C] = [2, 0, 2], found [2, 1, 2]}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>) state_update(%u : tensor<2x1x2xf32>)
  return
}

// -----

func.func @too_many_taps(%x: tensor<3x2xf32>, %w: tensor<2x1x1025xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{limit: weight: expected at most 1024 taps, found 1025}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x1025xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @history_overflows(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{limit: dilation: expected (K - 1) * dilation of at most 65536, found 2 * 9223372036854775807}}
  ccv.varlen_causal_conv dilation(9223372036854775807) input(%x : tensor<3x2xf32>) weight(%w : tensor<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @tensors_and_memrefs(%x: tensor<3x2xf32>, %w: memref<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>, %y: tensor<3x2xf32>, %f: tensor<2x2x2xf32>) {
  // expected-error @below {{weight: expected a tensor, found 'memref<2x1x3xf32>'}}
  ccv.varlen_causal_conv input(%x : tensor<3x2xf32>) weight(%w : memref<2x1x3xf32>) offsets(%o : tensor<3xi32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%y : tensor<3x2xf32>) final_state(%f : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c11_result(%x: tensor<3x2xf32>, %w: tensor<2x1x3xf32>, %o: tensor<3xi32>, %s: tensor<2x2x2xf32>) {
  // expected-error @below {{C11: results: expected the destinations' types ('tensor<3x2xf32>', 'tensor<2x2x2xf32>'), found ('tensor<3x2xf32>')}}
  "ccv.varlen_causal_conv"(%x, %w, %o, %s, %x, %s) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 1, 0, 1, 1, 0>}>
      : (tensor<3x2xf32>, tensor<2x1x3xf32>, tensor<3xi32>, tensor<2x2x2xf32>, tensor<3x2xf32>, tensor<2x2x2xf32>) -> tensor<3x2xf32>
  return
}

// -----

// expected-error @below {{channel_block: expected a multiple of 8, found 12}}
module attributes {ccv.schedule = #ccv.cpu_schedule<token_tile = 4, channel_block = 12, rows = 1, lanes = 8, unroll_taps = true, window = true, fma = true>} {}

// -----

func.func @c5_pool_too_narrow(%x: memref<3x2xf32>, %w: memref<2x1x3xf32>, %o: memref<3xi32>, %p: memref<9x2x1xf32>, %s: memref<2xi32>) {
  // expected-error @below {{C5: state_pool: expected W of at least P = 2, found 1}}
  ccv.pooled_causal_conv input(%x : memref<3x2xf32>) weight(%w : memref<2x1x3xf32>) offsets(%o : memref<3xi32>)
      state_pool(%p : memref<9x2x1xf32>) slots(%s : memref<2xi32>) output(%x : memref<3x2xf32>)
  return
}

// -----

func.func @c5_write_slots(%x: memref<3x2xf32>, %w: memref<2x1x3xf32>, %o: memref<3xi32>, %p: memref<9x2x2xf32>, %s: memref<2xi32>) {
  // expected-error @below {{C5: write_slots: expected shape [B] = [2], found [3]}}
  ccv.pooled_causal_conv input(%x : memref<3x2xf32>) weight(%w : memref<2x1x3xf32>) offsets(%o : memref<3xi32>)
      state_pool(%p : memref<9x2x2xf32>) slots(%s : memref<2xi32>) write_slots(%o : memref<3xi32>) output(%x : memref<3x2xf32>)
  return
}

// -----

func.func @c6_commit_channels(%p: memref<9x2x2xf32>, %s: memref<2xi32>, %u: memref<2x4x3xf32>) {
  // expected-error @below {{C6: state_update: expected shape [B, U, C] = [2, ?, 2], found [2, 4, 3]}}
  ccv.commit_state state_pool(%p : memref<9x2x2xf32>) slots(%s : memref<2xi32>)
      state_update(%u : memref<2x4x3xf32>) accepted(%s : memref<2xi32>)
  return
}

// -----

func.func @c10_commit(%p: memref<9x2x2xf32>, %s: memref<2xi32>, %u: memref<2x65x2xf32>) {
  // expected-error @below {{C10: state_update: expected U of at most 64, found 65}}
  ccv.commit_state state_pool(%p : memref<9x2x2xf32>) slots(%s : memref<2xi32>)
      state_update(%u : memref<2x65x2xf32>) accepted(%s : memref<2xi32>)
  return
}

// -----

func.func @c3_uneven(%x: memref<3x2xf32>, %w: memref<2x1x3xf32>, %p: memref<2x2x2xf32>) {
  // expected-error @below {{C3: input: expected a multiple of B = 2 tokens, since there are no offsets, found 3}}
  ccv.pooled_causal_conv input(%x : memref<3x2xf32>) weight(%w : memref<2x1x3xf32>)
      state_pool(%p : memref<2x2x2xf32>) output(%x : memref<3x2xf32>)
  return
}

// -----

func.func @c5_too_few_slots(%x: memref<3x2xf32>, %w: memref<2x1x3xf32>, %o: memref<4xi32>, %p: memref<2x2x2xf32>) {
  // expected-error @below {{C5: state_pool: expected S of at least B = 3, since there are no slots, found 2}}
  ccv.pooled_causal_conv input(%x : memref<3x2xf32>) weight(%w : memref<2x1x3xf32>) offsets(%o : memref<4xi32>)
      state_pool(%p : memref<2x2x2xf32>) output(%x : memref<3x2xf32>)
  return
}

// -----

func.func @c5_write_slots_alone(%x: memref<2x2xf32>, %w: memref<2x1x3xf32>, %s: memref<2xi32>, %p: memref<2x2x2xf32>) {
  // expected-error @below {{C5: slots: expected shape [B], found no operand}}
  ccv.pooled_causal_conv input(%x : memref<2x2xf32>) weight(%w : memref<2x1x3xf32>)
      state_pool(%p : memref<2x2x2xf32>) write_slots(%s : memref<2xi32>) output(%x : memref<2x2xf32>)
  return
}

// -----

func.func @memory_output_is_input(%x: memref<?x2xf32>, %w: memref<2x1x3xf32>, %s: memref<1x2x2xf32>) {
  // expected-error @below {{memory: output: expected memory of its own, found an overlap with input}}
  ccv.varlen_causal_conv input(%x : memref<?x2xf32>) weight(%w : memref<2x1x3xf32>)
      initial_state(%s : memref<1x2x2xf32>) output(%x : memref<?x2xf32>) final_state(%s : memref<1x2x2xf32>)
  return
}

// -----

func.func @memory_behind_a_cast(%u: memref<1x2x2xf32>, %slots: memref<1xi32>) {
  %pool = memref.cast %u : memref<1x2x2xf32> to memref<?x2x2xf32>
  // expected-error @below {{memory: state_pool: expected memory of its own, found an overlap with state_update}}
  ccv.commit_state state_pool(%pool : memref<?x2x2xf32>) slots(%slots : memref<1xi32>)
      state_update(%u : memref<1x2x2xf32>) accepted(%slots : memref<1xi32>)
  return
}

// -----

func.func @memory_repeats(%x: memref<3x2xf32>, %w: memref<2x1x3xf32>, %s: memref<1x2x2xf32>,
                          %y: memref<3x2xf32, strided<[0, 1]>>) {
  // expected-error @below {{memory: output: expected an address for each element}}
  ccv.pooled_causal_conv input(%x : memref<3x2xf32>) weight(%w : memref<2x1x3xf32>)
      state_pool(%s : memref<1x2x2xf32>) output(%y : memref<3x2xf32, strided<[0, 1]>>)
  return
}

// -----

// These have no element to share.
func.func @memory_of_nothing(%x: memref<0x2xf32>, %w: memref<2x1x1xf32>, %s: memref<?x?x?xf32>) {
  ccv.varlen_causal_conv input(%x : memref<0x2xf32>) weight(%w : memref<2x1x1xf32>)
      initial_state(%s : memref<?x?x?xf32>) output(%x : memref<0x2xf32>)
      final_state(%s : memref<?x?x?xf32>) state_update(%s : memref<?x?x?xf32>)
  return
}

// -----

func.func @c1_stacked_tensors(%x: tensor<2x3x2xf32>, %w: tensor<2x1x3xf32>, %s: tensor<2x2x2xf32>) {
  // expected-error @below {{C1: input: expected shape [N, C] on tensors}}
  %r:2 = ccv.varlen_causal_conv input(%x : tensor<2x3x2xf32>) weight(%w : tensor<2x1x3xf32>)
      initial_state(%s : tensor<2x2x2xf32>) output(%x : tensor<2x3x2xf32>) final_state(%s : tensor<2x2x2xf32>)
  return
}

// -----

func.func @c5_stacked_pool(%x: memref<2x3x2xf32>, %w: memref<2x1x3xf32>, %s: memref<5x2x2xf32>, %y: memref<5x3x2xf32>) {
  // expected-error @below {{C5: state_pool: expected S = B = 2, since there are no slots, found 5}}
  ccv.pooled_causal_conv input(%x : memref<2x3x2xf32>) weight(%w : memref<2x1x3xf32>)
      state_pool(%s : memref<5x2x2xf32>) output(%y : memref<5x3x2xf32>)
  return
}

// -----

func.func @c5_padding(%x: memref<4x2xf32>, %w: memref<2x1x3xf32>, %s: memref<2x2x2xf32>, %p: memref<2xi1>, %ds: memref<2x2x2xf32>) {
  // expected-error @below {{C5: padding: expected no operand with initial_state_grad}}
  ccv.varlen_causal_conv_grad input(%x : memref<4x2xf32>) weight(%w : memref<2x1x3xf32>)
      initial_state(%s : memref<2x2x2xf32>) padding(%p : memref<2xi1>) initial_state_grad(%ds : memref<2x2x2xf32>)
  return
}
