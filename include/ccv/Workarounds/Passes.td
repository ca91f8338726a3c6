//===- Passes.td - Passes that undo upstream ---------------*- tablegen -*-===//
//
// Each of these passes avoids a fault of MLIR, LLVM or NVIDIA's assembler. Its
// test in test/Workarounds shows the fault too, and so fails once that is
// mended. Then the pass can go.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_WORKAROUNDS_PASSES_TD
#define CCV_WORKAROUNDS_PASSES_TD

include "mlir/Pass/PassBase.td"

def AllowNegativeStridesPass : Pass<"ccv-allow-negative-strides"> {
  let summary = "Drop the `nuw` flags from the LLVM dialect";
  let description = [{
    Upstream's memref lowering sets them, and so promises that no address is
    computed by counting down.
  }];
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

def ExpandStridedCopiesPass : Pass<"ccv-cpu-expand-strided-copies"> {
  let summary = "Make each copy a `memcpy` if it can be one, and else a `linalg.copy`";
  let description = [{
    For a strided `memref.copy`, upstream's lowering would call a function of
    `mlir-runner`'s libraries.
  }];
  let dependentDialects = [
    "::mlir::linalg::LinalgDialect",
    "::mlir::memref::MemRefDialect",
  ];
}

def KeepSmallResultsPass
    : Pass<"ccv-cpu-keep-small-results", "::mlir::ModuleOp"> {
  let summary = "Call libm for `math.expm1` and `math.log1p`";
  let description = [{
    Upstream's lowering adds and subtracts the 1, which loses all of a small value.
  }];
  let dependentDialects = [
    "::mlir::func::FuncDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def MoveBF16AsIntegersPass : Pass<"ccv-cpu-move-bf16-as-integers"> {
  let summary = "Load, select and store bf16 as i16, in the LLVM dialect";
  let description = [{
    LLVM would move it through f32 and call `__truncsfbf2`, which libgcc 12 lacks.
  }];
}

def KeepIntrinsicsPass : Pass<"ccv-cuda-keep-intrinsics"> {
  let summary = "Hide the LLVM dialect's roundings and roots from upstream";
  let description = [{
    NVPTX has instructions for them, but upstream's lowering refuses the ops.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def KeepProductsRoundedPass : Pass<"ccv-cuda-keep-products-rounded"> {
  let summary = "Multiply f32 by scalar instructions that LLVM cannot pair up";
  let description = [{
    From sm_100 on, LLVM emits `mul.rn.f32x2`. The assemblers of CUDA 12.8 to 13.0
    fuse that with an `add.rn.f32x2`, and so drop a rounding. They leave a scalar
    `mul.rn.f32` alone.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

#endif // CCV_WORKAROUNDS_PASSES_TD
