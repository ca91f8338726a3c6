// REQUIRES: x86-target, aarch64-target
// RUN: ccv-opt %s --split-input-file --convert-ccv-to-iree=cpu=x86-64-v3 --verify-diagnostics \
// RUN:   | ccv-opt --split-input-file | FileCheck %s
// RUN: ccv-opt %s --split-input-file --convert-ccv-to-iree=cpu=cortex-a72 --verify-diagnostics \
// RUN:   | grep -q 'embedded-elf-arm_64'

!x = tensor<?x64xf32>
!wide = tensor<?x128xf32>
!w = tensor<64x1x4xf32>
!s = tensor<1x64x3xf32>

// Equal layers share a kernel, and a slice becomes strides.
// CHECK: module attributes {hal.device.targets = {{.*}}cpu = "x86-64-v3", cpu_features = "+avx,+avx2,
// CHECK: "hal.executable.source"
// CHECK-NOT: "hal.executable.source"
// CHECK-LABEL: func.func @layers(
// CHECK-SAME: %[[X:[^:]*]]: {{[^%]*}}%[[W:[^:]*]]: {{[^%]*}}%[[S:[^:]*]]:
// CHECK-NOT: extract_slice
// CHECK: %[[FIRST:.*]]:2 = "flow.dispatch"(%{{[^,]*}}, %[[S]], %[[X]], %[[W]],
// CHECK-SAME: tied_operands = [0 : index, -1 : index]
// CHECK: "flow.dispatch"(%{{[^,]*}}, %[[FIRST]]#0, %[[X]], %[[W]],
func.func @layers(%wide: !wide, %w: !w, %s: !s, %n: index) -> (!x, !x, !s) {
  %x = tensor.extract_slice %wide[0, 8] [%n, 64] [1, 1] : !wide to !x
  %e = tensor.empty(%n) : !x
  %y, %t = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w) initial_state(%s : !s)
      output(%e : !x) final_state(%s : !s)
  %z, %u = ccv.varlen_causal_conv input(%x : !x) weight(%w : !w) initial_state(%t : !s)
      output(%e : !x) final_state(%t : !s)
  return %y, %z, %u : !x, !x, !s
}

// -----

// CHECK: module attributes {hal.device.targets = [#hal.device.alias<"local"> : !hal.device]}
module attributes {hal.device.targets = [#hal.device.alias<"local"> : !hal.device]} {}

// -----

!x = memref<8x64xf32>
!w = memref<64x1x4xf32>
!s = memref<1x64x3xf32>
func.func @on_buffers(%x: !x, %w: !w, %s: !s, %y: !x) {
  // expected-error @below {{must be on tensors to run in IREE}}
  ccv.varlen_causal_conv input(%x : !x) weight(%w : !w) initial_state(%s : !s)
      output(%y : !x) final_state(%s : !s)
  return
}

// -----

#wide = #ccv.cpu_schedule<token_tile = 64, channel_block = 8192, rows = 1, lanes = 8,
                          unroll_taps = true, window = true, fma = false>
!x = tensor<8x?xf32>
!w = tensor<?x1x4xf32>
!s = tensor<1x?x3xf32>
func.func @too_much_stack(%x: !x, %w: !w, %s: !s) -> !x {
  // expected-error @below {{cannot run in IREE: a kernel would take}}
  %y, %t = ccv.varlen_causal_conv {ccv.schedule = #wide} input(%x : !x) weight(%w : !w)
      initial_state(%s : !s) output(%x : !x) final_state(%s : !s)
  return %y : !x
}
