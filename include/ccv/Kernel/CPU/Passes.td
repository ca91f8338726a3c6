//===- Passes.td - Passes for CPUs -------------------------*- tablegen -*-===//

#ifndef CCV_KERNEL_CPU_PASSES_TD
#define CCV_KERNEL_CPU_PASSES_TD

include "mlir/Pass/PassBase.td"

def CPUOption : Option<"cpu", "cpu", "std::string", [{"native"}],
    "The x86-64 or AArch64 processor to generate code for">;

def ChooseCPUSchedulePass : Pass<"ccv-cpu-choose-schedule"> {
  let summary = "Attach a CPU schedule to each op that has none";
  let options = [
    CPUOption,
    Option<"scratchKiB", "scratch-kib", "int64_t", "defaultScratchKiB",
           "The stack that a work item's rows may take, by default 113">,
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

def AttachCPUTargetPass : Pass<"ccv-cpu-attach-target", "::mlir::ModuleOp"> {
  let summary = "Record in the LLVM dialect which CPU the code is for";
  let options = [CPUOption];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

#endif // CCV_KERNEL_CPU_PASSES_TD
