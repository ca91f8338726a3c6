//===- Flags.td - The command line of ccv-run --------------*- tablegen -*-===//

#ifndef CCV_TOOLS_CCV_RUN_FLAGS_TD
#define CCV_TOOLS_CCV_RUN_FLAGS_TD

include "Support/Options.td"

defm target : Valued<"target", "cpu|cuda", "Where to run (default: cpu)">;
defm pipeline : Valued<"pipeline", "tuned|portable",
    "Vectorized and threaded (default), or plain loops">;
defm threads : Valued<"threads", "N",
    "Threads to run on (default and most: one a CPU)">;
defm filter : Valued<"filter", "REGEX",
    "Select the cases whose name contains a match">;
def in_place : Switch<"in-place", 
    "Use one buffer for both states, and one for the residual and the output">;
defm cpu : Valued<"cpu", "NAME",
    "Processor to compile for, such as x86-64-v3 (default: native)">;
defm gpu_arch : Valued<"gpu-arch", "sm_80|sm_90|sm_100|sm_120",
    "GPU to compile for (default: the device's, or sm_90 with --emit)">;
defm emit : Valued<"emit", "ccv|linalg|gpu|llvm|asm|ptx",
    "Print that stage of each kernel instead of running it">;
def bench : Switch<"bench", "Time each case that passes, beside a plain copy">;
def tune : Switch<"tune",
    "Time schedules, and keep the fastest in the cache folder's tuning.txt">;
defm time_limit : Valued<"time-limit", "SECONDS",
    "How long --tune may search for each case (default: 60)">;
def json : Switch<"json", "Print one JSON object for each case">;
def mlir : Joined<["--", "-"], "mlir-print-">, MetaVarName<"FLAG">,
    HelpText<"As in mlir-opt, such as --mlir-print-ir-after-all">;
def : Joined<["--", "-"], "mlir-elide-">, Alias<mlir>, Flags<[HelpHidden]>;
defm schedule : Valued<"schedule", "ATTRIBUTE",
    "Use this schedule (for tuning; not stable)", [HelpHidden]>;

def whole : OptionGroup<"whole">, HelpText<"WITH AN .mlir FILE">;
let Group = whole in {
  defm function : Valued<"function", "NAME",
      "The function to run (default: the only public one)">;
  defm input : Valued<"input", "FILE.npy", "The next argument">;
  defm output : Valued<"output", "FILE.npy",
      "The next result, and after those the next memref that it writes">;
  def no_raising : Switch<"no-raising",
      "Leave convolutions that are written in linalg as they are">;
  def no_fusion : Switch<"no-fusion", "Keep the neighbours out of the kernels">;
}

#endif // CCV_TOOLS_CCV_RUN_FLAGS_TD
