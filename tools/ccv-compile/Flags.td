//===- Flags.td - The flags of ccv-compile -----------------*- tablegen -*-===//

#ifndef CCV_TOOLS_CCV_COMPILE_FLAGS_TD
#define CCV_TOOLS_CCV_COMPILE_FLAGS_TD

include "Support/Options.td"

def output : Separate<["-"], "o">, MetaVarName<"FILE.o|FILE.a|FILE.so">,
             HelpText<"The object, static archive or shared library to write">;
defm header : Valued<"header", "FILE.h",
    "The C header to write (default: the output's name, with .h)">;
defm name : Valued<"name", "NAME",
    "The C function (default: causal_conv, or the name in the .mlir file)">;
def whole_functions : Switch<"whole-functions",
    "Compile even a function of one ccv op as a whole function">;

defm target : Valued<"target", "cpu|cuda", "Where kernels run (default: cpu)">;
defm cpu : Valued<"cpu", "x86-64[-v2|-v3|-v4],...|aarch64",
    "The processors, or with CUDA the host (default: x86-64-v3, or aarch64 on one)">;
defm gpu_arch : Valued<"gpu-arch", "sm_80|sm_90|sm_100|sm_120",
    "The GPU (default: sm_90)">;
defm gpu_format : Valued<"gpu-format", "ptx|cubin",
    "PTX also serves later GPUs, and a cubin needs ptxas (default: ptx)">;
defm linker : Valued<"linker", "PROGRAM",
    "The C++ compiler that links a shared library">;
defm runtime : Valued<"runtime", "FILE.a",
    "The libccv_runtime.a to put into a library (default: the one that came with ccv)">;

// KernelFlags.h has more of these.
def kernel : OptionGroup<"kernel">, HelpText<"THE KERNEL, WITHOUT AN .mlir FILE">;
let Group = kernel in {
  defm op : Valued<"op", "varlen|pooled|commit|grad", "The op (default: varlen)">;
  defm dtype : Valued<"dtype", "f32|f16|bf16", "The data's type (default: f32)">;
  defm weight_dtype : Valued<"weight-dtype", "f32|f16|bf16",
      "That of the weights and the bias (default: the same)">;
  defm taps : Valued<"taps", "K", "The kernel size">;
  defm state_width : Valued<"state-width", "W",
      "The samples in a slot of the pool (default: (K - 1) * D)">;
  defm pool_dtype : Valued<"pool-dtype", "f32|f16|bf16",
      "The pool's type (default: the data's)">;
  defm tap_delta_dtype : Valued<"tap-delta-dtype", "f32|f16|bf16",
      "That of tap_delta (default: the data's)">;
}

#endif // CCV_TOOLS_CCV_COMPILE_FLAGS_TD
