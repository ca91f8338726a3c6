//===- Passes.td - Passes for every target -----------------*- tablegen -*-===//

#ifndef CCV_KERNEL_PASSES_TD
#define CCV_KERNEL_PASSES_TD

include "mlir/Pass/PassBase.td"

def PrepareGradientsPass : Pass<"ccv-prepare-gradients"> {
  let summary = "Drop the gradients that nothing uses, and allocate scratch";
  let dependentDialects = [
    "::mlir::memref::MemRefDialect",
    "::mlir::tensor::TensorDialect",
  ];
}

def ComputeInF32Pass : Pass<"ccv-compute-in-f32"> {
  let summary = "Do 16-bit `arith` and `math` in f32, and round after each op";
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect",
  ];
}

def ExpandExactlyPass : Pass<"ccv-expand-exactly"> {
  let summary = "Expand the `math` ops that neither LLVM nor libm has";
  let description = [{
    Those are integer powers, `clampf`, `isinf` and `isnormal`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

// Touches only functions that are marked `ccv.kernel`.
class KernelPass<string name>
    : InterfacePass<name, "::mlir::FunctionOpInterface">;

def VectorizeTilesPass : KernelPass<"ccv-vectorize-tiles"> {
  let summary = "Turn a kernel's linalg tiles into vector ops";
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::ub::UBDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def LowerTileTransfersPass : KernelPass<"ccv-lower-tile-transfers"> {
  let summary = "Turn a kernel's vector transfers into contiguous accesses";
  let description = [{
    The strides of a tile decide how it moves: a row at a time, a column at a
    time with a transposition in registers, or an element at a time. On a tile
    that is marked `ccv.alignment`, no access is wider than that alignment.
    Inside an op that is marked `ccv.masked`, a tile may reach past the last
    channel of its operand, and its accesses are masked.
  }];
  let options = [
    Option<"inLane", "in-lane", "bool", "false",
           "Transpose within the 128-bit halves of 256-bit registers">,
    Option<"inPairs", "in-pairs", "bool", "false",
           "Transpose an even number of bf16 rows as half as many of 32 bits">,
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::ub::UBDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def CheckKernelPass : KernelPass<"ccv-check-kernel"> {
  let summary = "Refuse a kernel that would be correct but slow";
  let description = [{
    Fails on a heap allocation, a call, an op that would become a library call,
    and any op that should have been vectorized or lowered by now.
  }];
  let options = [
    Option<"nativeBF16", "native-bf16", "bool", "false",
           "Whether the target has an instruction that rounds to bf16">,
  ];
}

#endif // CCV_KERNEL_PASSES_TD
