//===- Passes.td - Passes for CPUs -------------------------*- tablegen -*-===//

#ifndef CCV_CODEGEN_CPU_PASSES_TD
#define CCV_CODEGEN_CPU_PASSES_TD

include "mlir/Pass/PassBase.td"

def CPUOption : Option<"cpu", "cpu", "std::string", [{"native"}],
    "The x86-64 or AArch64 processor to generate code for">;

def PackConstantWeightsPass
    : Pass<"ccv-cpu-pack-constant-weights", "::mlir::ModuleOp"> {
  let summary = "Store constant weights as the rows that a kernel reads";
  let description = [{
    Gives each tap a row of channels, and widens f16 unless the op has a bias that
    is no constant. Runs on buffers.
  }];
  let dependentDialects = ["::mlir::memref::MemRefDialect"];
}

def TileNeighboursPass : Pass<"ccv-cpu-tile-neighbours", "::mlir::ModuleOp"> {
  let summary = "Expand elementwise `linalg` ops to work items of tiles";
  let description = [{
    They are then vectorized and threaded as kernels are. A module with no ccv op
    stays as it is.
  }];
  let options = [CPUOption];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect",
  ];
}

def TileContractionsPass : Pass<"ccv-cpu-tile-contractions", "::mlir::ModuleOp"> {
  let summary = "Expand matmuls to work items of tiles";
  let description = [{
    Takes each `linalg` contraction on buffers that has one reduction loop. Upstream's
    vectorizer then takes the tiles. The bits do not change.
  }];
  let options = [CPUOption];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect",
  ];
}

def ChooseCPUSchedulePass : Pass<"ccv-cpu-choose-schedule"> {
  let summary = "Attach a CPU schedule to each op that has none";
  let options = [
    CPUOption,
    Option<"scratchKiB", "scratch-kib", "int64_t", "113",
           "The stack that a work item's rows may take. The default leaves room "
           "within the 128 KiB that callers are told to have">,
  ];
  let dependentDialects = ["::ccv::CCVDialect"];
}

def ExpandCPUSchedulePass : Pass<"ccv-cpu-expand-schedule"> {
  let summary = "Expand each op to work items of linalg tiles";
  let description = [{
    Replaces each op, which must be on memrefs and have a schedule, with an
    `scf.forall` that is marked `ccv.kernel`. The CPU decides the form of SiLU.
  }];
  let options = [
    CPUOption,
    Option<"clamps", "clamps", "bool", "false",
           "Stay inside the buffers even if the R rules are broken">,
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect",
    "::mlir::ub::UBDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def OutlineWorkItemsPass
    : Pass<"ccv-cpu-outline-work-items", "::mlir::ModuleOp"> {
  let summary = "Move the body of each kernel into a function of its own";
  let options = [
    Option<"parallel", "parallel", "bool", "true",
           "Hand the work items to the runtime's ccvParallelFor, instead of "
           "running them in a loop">,
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::func::FuncDialect",
    "::mlir::LLVM::LLVMDialect",
  ];
}

def ExpandNarrowFloatsPass : Pass<"ccv-cpu-expand-narrow-floats"> {
  let summary = "Expand the 16-bit float conversions that the CPU lacks";
  let description = [{
    LLVM would call a library function for each element instead.
  }];
  let options = [CPUOption];
}

def LowerExp2ToAVX512Pass : Pass<"ccv-cpu-lower-exp2-to-avx512"> {
  let summary = "Compute an approximate `math.exp2` with `vreduce` and `vscalef`";
  let description = [{
    Takes the vectors of f32 in a kernel that are marked `afn`. The relative
    error is under 2e-7, and the power overflows and underflows by itself.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::LLVM::LLVMDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def MoveBF16AsIntegersPass : Pass<"ccv-cpu-move-bf16-as-integers"> {
  let summary = "Load, select and store bf16 as i16, in the LLVM dialect";
  let description = [{
    LLVM would move it through f32 and call `__truncsfbf2`, which libgcc 12 lacks.
  }];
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

def LowerAssertionsPass : Pass<"ccv-cpu-lower-assertions", "::mlir::ModuleOp"> {
  let summary = "Have a failed `cf.assert` print its message and exit with 1";
  let description = [{
    Upstream's lowering aborts, and loses the message if the output is a pipe.
  }];
  let options = [
    Option<"inFrame", "in-frame", "bool", "false",
           "End only the call, which ccv's runtime must have made">,
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::LLVM::LLVMDialect",
    "::mlir::scf::SCFDialect",
  ];
}

def AttachCPUTargetPass : Pass<"ccv-cpu-attach-target", "::mlir::ModuleOp"> {
  let summary = "Record in the LLVM dialect which CPU the code is for";
  let options = [CPUOption];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

#endif // CCV_CODEGEN_CPU_PASSES_TD
