//===- Passes.td - Passes for every target -----------------*- tablegen -*-===//

#ifndef CCV_CODEGEN_PASSES_TD
#define CCV_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar fusionDialects = [
  "::mlir::arith::ArithDialect",
  "::mlir::linalg::LinalgDialect",
  "::mlir::math::MathDialect",
  "::mlir::tensor::TensorDialect",
];

def FuseElementwisePass : Pass<"ccv-fuse-elementwise"> {
  let summary = "Move a convolution's elementwise neighbours into its regions";
  let description = [{
    Takes `arith` and `math` on tensors and `linalg` ops with no reduction, with
    the broadcasts and slices that they read. It changes no result. A remark says
    why a neighbour is left.
  }];
  let dependentDialects = fusionDialects;
}

def UnfuseSlowRegionsPass : Pass<"ccv-unfuse-slow-regions"> {
  let summary = "Make a `linalg` op of each region that no tuned kernel can take";
  let dependentDialects = fusionDialects # ["::mlir::memref::MemRefDialect"];
}

def PrepareGradientsPass : Pass<"ccv-prepare-gradients"> {
  let summary = "Drop the gradients that nothing uses, and allocate scratch";
  let dependentDialects = [
    "::mlir::memref::MemRefDialect",
    "::mlir::tensor::TensorDialect",
  ];
}

def BufferizePass : Pass<"ccv-bufferize", "::mlir::ModuleOp"> {
  let summary = "Bufferize a module, if it has any tensors";
  let description = [{
    Runs one-shot bufferization, with the identity layout at function boundaries
    so that kernels know their strides, and frees the buffers that it allocates.
  }];
}

def FoldTransposesPass : Pass<"ccv-fold-transposes"> {
  let summary = "Turn a transposed copy beside a ccv op into strides";
  let description = [{
    Runs on buffers that are not yet freed, as a step of `ccv-bufferize`.
  }];
  let dependentDialects = ["::mlir::memref::MemRefDialect"];
}

def ShareKernelsPass : Pass<"ccv-share-kernels", "::mlir::ModuleOp"> {
  let summary = "Have the ops of one specialization call one function";
  let description = [{
    The function's types keep the sizes and strides that its callers agree on.
    `linalg` ops share one if they are equal, with their types.
  }];
  let dependentDialects = [
    "::mlir::func::FuncDialect",
    "::mlir::LLVM::LLVMDialect",
    "::mlir::memref::MemRefDialect",
  ];
}

defvar checkDialects = [
  "::mlir::arith::ArithDialect",
  "::mlir::cf::ControlFlowDialect",
  "::mlir::memref::MemRefDialect",
  "::mlir::scf::SCFDialect",
];

def CheckArithmeticPass : Pass<"ccv-check-arithmetic"> {
  let summary = "Assert that no integer division traps, and that no size overflows";
  let description = [{
    Runs on buffers. The sizes are those of allocations, reshapes and slices. A
    static size that is too large is an error at once. A loop's step must be positive.
  }];
  let dependentDialects = checkDialects # ["::mlir::vector::VectorDialect"];
}

def CheckRulesPass : Pass<"ccv-check-rules"> {
  let summary = "Assert before each ccv op that its sizes agree, and the R rules";
  let description = [{
    Runs on buffers that the host can read.
  }];
  let dependentDialects = checkDialects;
}

def LowerDynamicExpansionsPass : Pass<"ccv-lower-dynamic-expansions"> {
  let summary = "Lower each `memref.expand_shape` that has a dynamic size";
  let description = [{
    Upstream's lowering works such a size out by a division. It crashes if one
    dimension becomes two dynamic ones, as a batch and a length do.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::memref::MemRefDialect",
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

def CheckLoweredPass : Pass<"ccv-check-lowered"> {
  let summary = "Refuse each op that is not in the LLVM or NVVM dialect";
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

def AllowNegativeStridesPass : Pass<"ccv-allow-negative-strides"> {
  let summary = "Drop the `nuw` flags from the LLVM dialect";
  let description = [{
    Upstream's memref lowering sets them, and so promises that no address is
    computed by counting down.
  }];
}

#endif // CCV_CODEGEN_PASSES_TD
