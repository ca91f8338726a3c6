//===- Flags.cpp - The flags of ccv-compile -------------------------------===//

#include "Flags.h"
#include "KernelFlags.h"
#include "Support/Files.h"
#include "Support/FlagTable.h"
#include "ccv/Contract/Constraints.h"
#include "ccv/Support/CacheFolder.h"
#include "ccv/Support/Errors.h"

#include "llvm/Support/Path.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace ccv;
using namespace llvm;

static constexpr const char *overview =
    R"(Compiles kernels and whole functions ahead of time, to an object or a
library with a C header. None needs LLVM at run time.)";

static constexpr const char *epilogue = R"(
Without offsets a call gives tokensPerSequence, and without slots sequence b
uses slot b.

Each public function of an .mlir file gives a C function. If it holds one ccv op
and nothing else, that takes a CcvCall, and else a CcvFunctionCall. With several
levels of x86-64, the best that the CPU has is used. Link an object with
libccv_runtime.

EXAMPLES:
  ccv-compile --dtype=bf16 --taps=4 --activation=silu -o libconv.so
  ccv-compile docs/examples/conv.mlir --cpu=aarch64 -o conv.o
  ccv-compile docs/examples/conv.mlir --target=cuda -o libconv.so
  ccv-compile docs/examples/layers.mlir --cpu=x86-64-v2,x86-64-v4 -o liblayers.a

Exits with 0 on success, 1 when compiling fails, and 2 when a flag is unusable.
)";

/// Refuses the flags that `kind` has no use for, and asks for those it needs.
static Error checkKernelFlags(const InputArgList &list, OpKind kind) {
  std::string misplaced = findMisplacedFlag(list, kind).str();
  if (const Arg *flag = list.getLastArg(OPT_state_width, OPT_pool_dtype);
      flag && !hasPool(kind))
    misplaced = flag->getAsString(list);
  if (const Arg *flag = list.getLastArg(OPT_taps, OPT_weight_dtype);
      flag && kind == OpKind::Commit)
    misplaced = flag->getAsString(list);
  if (!misplaced.empty())
    return createStringError(misplaced + " does not go with --op=" +
                             list.getLastArgValue(OPT_op, "varlen"));
  if (list.hasArg(OPT_tap_delta_dtype) &&
      findSwitches(list, "tap-delta").empty())
    return createStringError("--tap-delta-dtype needs --tap-delta");
  if (kind != OpKind::Commit && !list.hasArg(OPT_taps))
    return createStringError("give an .mlir file or --taps; see --help");
  return Error::success();
}

static Error readType(const Arg *flag, ElementType &type) {
  return readChoice<ElementType>(flag,
                                 {{"f32", ElementType::F32},
                                  {"f16", ElementType::F16},
                                  {"bf16", ElementType::BF16}},
                                 type);
}

static Error readKernel(const InputArgList &list, Specialization &kernel) {
  if (Error error = readChoice<OpKind>(list.getLastArg(OPT_op),
                                       {{"varlen", OpKind::Varlen},
                                        {"pooled", OpKind::Pooled},
                                        {"commit", OpKind::Commit},
                                        {"grad", OpKind::Grad}},
                                       kernel.kind))
    return error;
  if (Error error = checkKernelFlags(list, kernel.kind))
    return error;
  if (Error error = readType(list.getLastArg(OPT_dtype), kernel.dataType))
    return error;
  kernel.stateType = kernel.dataType;
  if (kernel.kind != OpKind::Commit)
    kernel.weightType = kernel.dataType;
  if (!findSwitches(list, "tap-delta").empty())
    kernel.deltaType = kernel.dataType;
  if (Error error =
          readType(list.getLastArg(OPT_tap_delta_dtype), kernel.deltaType))
    return error;
  if (Error error =
          readType(list.getLastArg(OPT_weight_dtype), kernel.weightType))
    return error;
  if (Error error = readType(list.getLastArg(OPT_pool_dtype), kernel.stateType))
    return error;
  if (Error error =
          readInteger(list.getLastArg(OPT_taps), 1, maxTaps, kernel.taps))
    return error;
  kernel.stateWidth = -1;
  if (Error error = readInteger(list.getLastArg(OPT_state_width), 0, maxHistory,
                                kernel.stateWidth))
    return error;
  return readKernelFlags(list, kernel);
}

static Error readTarget(const InputArgList &list, LibraryOptions &library) {
  library.compile.tuning = TuningFile(getCacheFolder());
  bool isARM = Triple(sys::getProcessTriple()).isAArch64();
  SmallVector<StringRef> cpus;
  list.getLastArgValue(OPT_cpu, isARM ? "aarch64" : "x86-64-v3")
      .split(cpus, ',');
  library.cpus.assign(cpus.begin(), cpus.end());
  bool onCUDA = false;
  if (Error error = readChoice<bool>(list.getLastArg(OPT_target),
                                     {{"cpu", false}, {"cuda", true}}, onCUDA))
    return error;
  if (const Arg *flag = list.getLastArg(OPT_gpu_arch, OPT_gpu_format);
      flag && !onCUDA)
    return createStringError(flag->getAsString(list) + " needs --target=cuda");
  if (!onCUDA)
    return Error::success();
  if (cpus.size() > 1)
    return createStringError(
        "--target=cuda takes one --cpu, for the host code");
  library.compile.gpu = {list.getLastArgValue(OPT_gpu_arch, "sm_90").str()};
  return readChoice<bool>(list.getLastArg(OPT_gpu_format),
                          {{"ptx", false}, {"cubin", true}},
                          library.compile.gpu->cubin);
}

Error CompileFlags::checkKeeps(StringRef file) const {
  if (Error error = checkDistinct("-o", output, file))
    return error;
  return checkDistinct("--header", header, file);
}

static Error readPaths(const InputArgList &list, CompileFlags &flags) {
  flags.output = list.getLastArgValue(OPT_output);
  if (!is_contained({".o", ".a", ".so"}, sys::path::extension(flags.output)))
    return createStringError("-o: expected FILE.o, FILE.a or FILE.so, found '" +
                             flags.output + "'");
  SmallString<128> header(flags.output);
  sys::path::replace_extension(header, "h");
  flags.header = list.getLastArgValue(OPT_header, header);
  if (Error error = flags.checkKeeps(flags.input))
    return error;
  if (Error error = checkDistinct("--header", flags.header, flags.output))
    return error;
  flags.linker = list.getLastArgValue(OPT_linker);
  flags.runtime = list.getLastArgValue(OPT_runtime);
  if (const Arg *flag = flags.isArchive()
                            ? list.getLastArg(OPT_linker)
                            : list.getLastArg(OPT_linker, OPT_runtime);
      flag && !flags.isShared())
    return createStringError(flag->getAsString(list) + " does not go with an " +
                             (flags.isArchive() ? "archive" : "object"));
  return Error::success();
}

Expected<CompileFlags> CompileFlags::parse(ArrayRef<const char *> arguments) {
  FlagTable table;
  Expected<InputArgList> list =
      splitArguments(table, arguments, listKernelFlags());
  if (!list)
    return list.takeError();
  CompileFlags flags;
  flags.help = list->hasArg(OPT_help);
  flags.version = list->hasArg(OPT_version);
  if (flags.help || flags.version)
    return flags;

  if (list->hasMultipleArgs(OPT_INPUT))
    return createStringError("expected at most one .mlir file");
  flags.input = list->getLastArgValue(OPT_INPUT);
  flags.wholeFunctions = list->hasArg(OPT_whole_functions);
  if (flags.input.empty() && flags.wholeFunctions)
    return createStringError("--whole-functions needs an .mlir file");
  flags.name =
      list->getLastArgValue(OPT_name, flags.input.empty() ? "causal_conv" : "");
  if (flags.input.empty()) {
    if (Error error = readKernel(*list, flags.kernel))
      return error;
  } else {
    const Arg *flag = list->getLastArg(OPT_kernel);
    std::string misplaced = flag ? flag->getAsString(*list)
                                 : findMisplacedFlag(*list, std::nullopt).str();
    if (!misplaced.empty())
      return createStringError(misplaced + " does not go with an .mlir file");
  }
  if (Error error = readTarget(*list, flags.library))
    return error;
  if (Error error = readPaths(*list, flags))
    return error;
  return flags;
}

void CompileFlags::printHelp(raw_ostream &os) {
  FlagTable().printHelp(os, "ccv-compile [FILE.mlir] [options] -o OUTPUT",
                        overview);
  printKernelFlags(os);
  os << epilogue;
}
