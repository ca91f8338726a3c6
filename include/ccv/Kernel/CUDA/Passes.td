//===- Passes.td - Passes for CUDA -------------------------*- tablegen -*-===//

#ifndef CCV_KERNEL_CUDA_PASSES_TD
#define CCV_KERNEL_CUDA_PASSES_TD

include "mlir/Pass/PassBase.td"

def ChooseCUDASchedulePass : Pass<"ccv-cuda-choose-schedule"> {
  let summary = "Attach a CUDA schedule to each op that has none";
  let description = [{
    Also refuses an unknown architecture, which LLVM would abort on.
  }];
  let options = [
    Option<"arch", "arch", "std::string", [{"sm_90"}], "The GPU architecture">,
  ];
  let dependentDialects = ["::ccv::CCVDialect"];
}

def ExpandCUDASchedulePass
    : Pass<"ccv-cuda-expand-schedule", "::mlir::ModuleOp"> {
  let summary = "Expand each op to a GPU kernel of linalg tiles";
  let description = [{
    Replaces each op, which must be on memrefs and have a schedule, with one
    `gpu.launch_func`. The kernel takes the op's operands in order, and then a
    few numbers that describe its grid, and last the address of a mailbox, which
    is null here. It is marked `ccv.kernel`, and has a `gpu.module` and a status
    word of its own.
  }];
  let options = [
    Option<"arch", "arch", "std::string", [{"sm_90"}], "The GPU architecture">,
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::gpu::GPUDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::NVVM::NVVMDialect",
    "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def LowerApproximateMathPass : Pass<"ccv-cuda-lower-approximate-math"> {
  let summary = "Map approximate exp2 and reciprocals to NVVM instructions";
  let description = [{
    Upstream's lowering calls libdevice for them, which needs the CUDA Toolkit.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect",
    "::mlir::NVVM::NVVMDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def WidenBF16Pass : Pass<"ccv-cuda-widen-bf16"> {
  let summary = "Widen bf16 by interleaving it with zeros";
  let description = [{
    That is one `prmt` for each element, from either half of a word. A `cvt` from
    the upper half takes two instructions.
  }];
  let dependentDialects = ["::mlir::vector::VectorDialect"];
}

#endif // CCV_KERNEL_CUDA_PASSES_TD
