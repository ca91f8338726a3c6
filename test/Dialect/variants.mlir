// RUN: ccv-opt %s | ccv-opt | FileCheck %s
// RUN: ccv-opt %s --mlir-print-op-generic | ccv-opt | FileCheck %s
// RUN: ccv-opt %s --emit-bytecode | ccv-opt | FileCheck %s
// RUN: ccv-opt %s --emit-bytecode --emit-bytecode-version=4 | ccv-opt | FileCheck %s
// RUN: ccv-opt %s --ccv-fuse-elementwise --canonicalize | FileCheck %s

// RUN: sed 's/"ring"/"queue"/' %s | not ccv-opt 2>&1 | FileCheck %s --check-prefix=LAYOUT
// RUN: sed 's/group_size(4)/group_size(3)/' %s | not ccv-opt 2>&1 | FileCheck %s --check-prefix=GROUP
// RUN: sed 's/^!pool = .*/!pool = tensor<?x8x5xf16>/' %s | not ccv-opt 2>&1 | FileCheck %s --check-prefix=POOL
// LAYOUT: error: C5: state_layout: expected "shift", "draft" or "ring", found "queue"
// GROUP: error: C12: group_size: expected a divisor of C = 8, found 3
// POOL: error: C7: state_pool: expected element type bf16 or f32, found f16

!tokens = tensor<?x8xbf16>
!weight = tensor<8x1x2xbf16>
!state = tensor<?x8x1xbf16>
!pool = tensor<?x8x5xf32>
!ints = tensor<?xi32>

// CHECK-LABEL: func @ring
//       CHECK: ccv.pooled_causal_conv state_layout("ring") pad_slot(0){{$}}
//       CHECK:   slots(%arg3 : tensor<?xi32>)
//  CHECK-NEXT:   cursor(%arg4 : tensor<?xi32>)
//  CHECK-NEXT:   output(
//       CHECK: ccv.commit_state pad_slot(7){{$}}
func.func @ring(%x: !tokens, %w: !weight, %pool: !pool, %slots: !ints, %cursor: !ints,
                %drafts: tensor<?x2x8xbf16>) -> (!tokens, !pool) {
  %r:2 = ccv.pooled_causal_conv pad_slot(0) state_layout("ring")
      input(%x : !tokens) weight(%w : !weight) state_pool(%pool : !pool)
      slots(%slots : !ints) cursor(%cursor : !ints) output(%x : !tokens)
  %committed = ccv.commit_state pad_slot(7) state_pool(%r#1 : !pool) slots(%slots : !ints)
      state_update(%drafts : tensor<?x2x8xbf16>) accepted(%cursor : !ints)
  return %r#0, %committed : !tokens, !pool
}

// CHECK-LABEL: func @dynamic
//       CHECK: ccv.varlen_causal_conv group_size(4) delta_offset(2){{$}}
//       CHECK:   kernel_delta(%arg3 : tensor<?x4x2xbf16>)
//  CHECK-NEXT:   previous_mask(%arg4 : tensor<?x1xbf16>)
func.func @dynamic(%x: !tokens, %w: !weight, %s: !state, %deltas: tensor<?x4x2xbf16>,
                   %mask: tensor<?x1xbf16>) -> !tokens {
  %r:2 = ccv.varlen_causal_conv group_size(4) delta_offset(2)
      input(%x : !tokens) weight(%w : !weight) initial_state(%s : !state)
      kernel_delta(%deltas : tensor<?x4x2xbf16>) previous_mask(%mask : tensor<?x1xbf16>)
      output(%x : !tokens) final_state(%s : !state)
  %y = arith.mulf %r#0, %x : !tokens
  return %y : !tokens
}

// Releases 0.1 and 0.2 gave a commit no segment sizes.
// CHECK-LABEL: func @old_commit
//       CHECK:   has_initial_state(%arg2 : tensor<?xi1>)
//  CHECK-NEXT:   state_update(%arg3 : tensor<?x2x8xbf16>)
func.func @old_commit(%pool: !pool, %ints: !ints, %flags: tensor<?xi1>,
                      %drafts: tensor<?x2x8xbf16>) -> !pool {
  %r = "ccv.commit_state"(%ints, %flags, %drafts, %ints, %pool)
      : (!ints, tensor<?xi1>, tensor<?x2x8xbf16>, !ints, !pool) -> !pool
  return %r : !pool
}

// CHECK-LABEL: func @tree
//       CHECK: ccv.pooled_causal_conv state_update_capacity(64) group_size(2){{$}}
//       CHECK:   tap_delta(%arg4 : tensor<?x4x2xf32>)
//  CHECK-NEXT:   parents(%arg3 : tensor<?xi32>)
//  CHECK-NEXT:   snapshot_ends(%arg5 : tensor<?x64xi32>)
//  CHECK-NEXT:   snapshot_slots(%arg5 : tensor<?x64xi32>)
//       CHECK: ccv.commit_state
//       CHECK:   path(%arg5 : tensor<?x64xi32>)
func.func @tree(%x: !tokens, %w: !weight, %pool: !pool, %ints: !ints, %deltas: tensor<?x4x2xf32>,
                %table: tensor<?x64xi32>, %drafts: tensor<?x64x8xbf16>) -> (!tokens, !pool) {
  %r:3 = ccv.pooled_causal_conv state_update_capacity(64) group_size(2)
      input(%x : !tokens) weight(%w : !weight) state_pool(%pool : !pool)
      slots(%ints : !ints) capture_count(%ints : !ints) tap_delta(%deltas : tensor<?x4x2xf32>)
      parents(%ints : !ints) snapshot_ends(%table : tensor<?x64xi32>)
      snapshot_slots(%table : tensor<?x64xi32>) output(%x : !tokens)
      state_update(%drafts : tensor<?x64x8xbf16>)
  %committed = ccv.commit_state state_pool(%r#1 : !pool) slots(%ints : !ints)
      state_update(%r#2 : tensor<?x64x8xbf16>) accepted(%ints : !ints) path(%table : tensor<?x64xi32>)
  return %r#0, %committed : !tokens, !pool
}
