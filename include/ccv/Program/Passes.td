//===- Passes.td - Passes on the code around the op --------*- tablegen -*-===//

#ifndef CCV_PROGRAM_PASSES_TD
#define CCV_PROGRAM_PASSES_TD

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

def PackConstantWeightsPass
    : Pass<"ccv-cpu-pack-constant-weights", "::mlir::ModuleOp"> {
  let summary = "Store constant weights as the rows that a kernel reads";
  let description = [{
    Gives each tap a row of channels, and widens f16 unless the op has a bias that
    is no constant. Runs on buffers.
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

def CheckLoweredPass : Pass<"ccv-check-lowered"> {
  let summary = "Refuse each op that is not in the LLVM or NVVM dialect";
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

def CPUOption : Option<"cpu", "cpu", "std::string", [{"native"}],
    "The x86-64 or AArch64 processor to generate code for">;

def ApplyTuningPass : Pass<"ccv-apply-tuning", "::mlir::ModuleOp"> {
  let summary = "Attach the tuner's winners to the ops that have no schedule";
  let description = [{
    Runs on buffers, and reads `tuning.txt` in the cache folder. Where decode and
    prefill have different winners and the op's sizes do not tell which it is, an
    `scf.if` chooses between two copies of the op. A winner that does not fit gets
    a warning.
  }];
  let options = [
    CPUOption,
    Option<"arch", "arch", "std::string", "",
           "The GPU architecture, if the ops are for a GPU">,
    Option<"scratchKiB", "scratch-kib", "int64_t", "defaultScratchKiB",
           "As for ccv-cpu-choose-schedule">,
  ];
  let dependentDialects = [
    "::ccv::CCVDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect",
  ];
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

def AddStreamArgumentPass
    : Pass<"ccv-cuda-add-stream-argument", "::mlir::ModuleOp"> {
  let summary = "Give each function a `!gpu.async.token` to run on";
  let description = [{
    Upstream's `gpu-to-llvm` lowers the token to a `CUstream`, and a chain of ops
    to calls on that one stream.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect"];
}

#endif // CCV_PROGRAM_PASSES_TD
