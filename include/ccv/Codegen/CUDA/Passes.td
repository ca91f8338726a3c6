//===- Passes.td - Passes for CUDA -------------------------*- tablegen -*-===//

#ifndef CCV_CODEGEN_CUDA_PASSES_TD
#define CCV_CODEGEN_CUDA_PASSES_TD

include "mlir/Pass/PassBase.td"

def MoveToDevicePass : Pass<"ccv-cuda-move-to-device", "::mlir::ModuleOp"> {
  let summary = "Put buffers on the device, and mark the ops that use them";
  let description = [{
    The arguments and results of public functions are on the device. So are the
    module's own buffers and constants, unless the host loads or stores their
    elements or hands them to an external function. A `linalg` op or a copy with
    an operand on the device is marked `ccv.kernel`.
  }];
  let dependentDialects = [
    "::ccv::CCVDialect",
    "::mlir::gpu::GPUDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::memref::MemRefDialect",
  ];
}

def StageHostBuffersPass : Pass<"ccv-cuda-stage-host-buffers"> {
  let summary = "Give each kernel device copies of the host's buffers";
  let description = [{
    An operand that may come from a `memref.alloc`, `memref.alloca` or
    `memref.global` is copied to the device before the op, and back after it.
    The GPU must be able to reach all other operands as they are.
  }];
  let dependentDialects = [
    "::mlir::gpu::GPUDialect",
    "::mlir::memref::MemRefDialect",
  ];
}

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

def OutlineNeighboursPass
    : Pass<"ccv-cuda-outline-neighbours", "::mlir::ModuleOp"> {
  let summary = "Turn each `linalg` op that is marked `ccv.kernel` into a launch";
  let dependentDialects = [
    "::mlir::affine::AffineDialect",
    "::mlir::gpu::GPUDialect",
    "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::NVVM::NVVMDialect",
    "::mlir::scf::SCFDialect",
  ];
}

def AddStreamArgumentPass
    : Pass<"ccv-cuda-add-stream-argument", "::mlir::ModuleOp"> {
  let summary = "Give each function a `!gpu.async.token` to run on";
  let description = [{
    Upstream's `gpu-to-llvm` lowers the token to a `CUstream`, and a chain of ops
    to calls on that one stream.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect"];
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

def KeepProductsRoundedPass : Pass<"ccv-cuda-keep-products-rounded"> {
  let summary = "Multiply f32 by scalar instructions that LLVM cannot pair up";
  let description = [{
    From sm_100 on, LLVM emits `mul.rn.f32x2`. The assemblers of CUDA 12.8 to 13.0
    fuse that with an `add.rn.f32x2`, and so drop a rounding. They leave a scalar
    `mul.rn.f32` alone.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def KeepIntrinsicsPass : Pass<"ccv-cuda-keep-intrinsics"> {
  let summary = "Hide the LLVM dialect's roundings and roots from upstream";
  let description = [{
    NVPTX has instructions for them, but upstream's lowering refuses the ops.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

#endif // CCV_CODEGEN_CUDA_PASSES_TD
