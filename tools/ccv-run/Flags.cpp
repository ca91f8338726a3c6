//===- Flags.cpp - The command line of ccv-run ----------------------------===//

#include "Flags.h"
#include "Support/FlagTable.h"

#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Kernel/CPU/Target.h"
#include "ccv/Pipelines/Registration.h"
#include "ccv/Runtime/Executor.h"
#include "ccv/Support/CacheFolder.h"
#include "ccv/Support/Errors.h"
#include "mlir/IR/AsmState.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/CommandLine.h"

using namespace ccv;
using namespace llvm;
static constexpr const char *overview =
    R"(Compiles VarlenCausalConvWithState for each case in the fixture
files, runs it, and compares the outputs with the expected values. Or compiles a
whole function of an .mlir file, and runs it on .npy files.)";

static constexpr int64_t secondsPerDay = 86400;

static constexpr const char *epilogue = R"(
EXAMPLES:
  ccv-run fixtures/conformance.json
  ccv-run fixtures/conformance.json --target=cuda
  ccv-run fixtures/workloads.json --bench --threads=1
  ccv-run fixtures/workloads.json --filter=decode1-bfloat16 --emit=asm
  ccv-run layer.mlir --input=x.npy --input=state.npy --output=y.npy

Exits with 0 when all cases pass, 1 when one fails or is refused, and 2 when a
file or flag is unusable or no case was selected.
)";

/// Reads the target, and refuses flags that belong to the other one.
static Error readTarget(const InputArgList &list, Flags &flags) {
  StringRef stage = list.getLastArgValue(OPT_emit);
  const Arg *forCUDA = stage == "gpu" || stage == "ptx"
                           ? list.getLastArg(OPT_emit)
                           : list.getLastArg(OPT_gpu_arch);
  const Arg *forCPU = list.getLastArg(OPT_cpu);
  if (stage == "asm")
    forCPU = list.getLastArg(OPT_emit);
  if (flags.compile.pipeline == Pipeline::Portable)
    forCPU = list.getLastArg(OPT_pipeline);

  bool onCUDA = forCUDA && flags.emit;
  if (Error error = readChoice<bool>(list.getLastArg(OPT_target),
                                     {{"cpu", false}, {"cuda", true}}, onCUDA))
    return error;
  if (const Arg *misplaced = onCUDA ? forCPU : forCUDA)
    return createStringError(misplaced->getAsString(list) +
                             " needs --target=" + (onCUDA ? "cpu" : "cuda"));

  flags.compile.cpu = list.getLastArgValue(OPT_cpu, "native");
  flags.compile.schedule = list.getLastArgValue(OPT_schedule);
  if (!onCUDA)
    return CPUTarget::get(flags.compile.cpu).takeError();
  flags.compile.gpu = {
      list.getLastArgValue(OPT_gpu_arch, flags.emit ? "sm_90" : "").str()};
  if (int number = 0; list.hasArg(OPT_gpu_arch))
    return toError(parseCUDAArchitecture(flags.compile.gpu->arch, number));
  return Error::success();
}

static Error readFunction(const InputArgList &list, Flags &flags) {
  flags.isFunction =
      list.hasArg(OPT_whole) || any_of(flags.paths, [](StringRef path) {
        return path.ends_with_insensitive(".mlir") ||
               path.ends_with_insensitive(".mlirbc");
      });
  if (!flags.isFunction)
    return Error::success();
  if (flags.paths.size() != 1 || StringRef(flags.paths[0]).ends_with(".json"))
    return createStringError(
        "expected one .mlir file, with --input for each .npy file");
  if (const Arg *flag =
          list.getLastArg(OPT_filter, OPT_in_place, OPT_schedule, OPT_tune))
    return createStringError(flag->getAsString(list) +
                             " does not go with an .mlir file");
  flags.function = list.getLastArgValue(OPT_function);
  flags.compile.fuse = !list.hasArg(OPT_no_fusion);
  flags.compile.raise = !list.hasArg(OPT_no_raising);
  flags.inputs = list.getAllArgValues(OPT_input);
  flags.outputs = list.getAllArgValues(OPT_output);
  if (list.hasArg(OPT_emit) && !flags.outputs.empty())
    return createStringError(
        "--emit runs nothing, so it does not go with --output");
  return Error::success();
}

/// Hands MLIR its own flags, which each pass manager then looks up.
static Error forwardToMLIR(const InputArgList &list) {
  if (!list.hasArg(OPT_mlir))
    return Error::success();
  mlir::registerAllPasses();
  registerPasses();
  mlir::registerAsmPrinterCLOptions();
  mlir::registerPassManagerCLOptions();
  SmallVector<const char *> arguments = {"ccv-run"};
  for (const Arg *flag : list.filtered(OPT_mlir))
    arguments.push_back(list.getArgString(flag->getIndex()));
  if (cl::ParseCommandLineOptions(arguments.size(), arguments.data(), "",
                                  &errs()))
    return Error::success();
  return createStringError("one of MLIR's flags is unusable");
}

Expected<Flags> Flags::parse(ArrayRef<const char *> arguments) {
  FlagTable table;
  Expected<InputArgList> list = splitArguments(table, arguments);
  if (!list)
    return list.takeError();

  Flags flags;
  flags.help = list->hasArg(OPT_help);
  flags.version = list->hasArg(OPT_version);
  if (flags.help || flags.version)
    return flags;
  flags.paths = list->getAllArgValues(OPT_INPUT);
  flags.filter = list->getLastArgValue(OPT_filter);
  if (Error error = readFunction(*list, flags))
    return error;

  flags.inPlace = list->hasArg(OPT_in_place);
  flags.bench = list->hasArg(OPT_bench);
  flags.tune = list->hasArg(OPT_tune);
  flags.json = list->hasArg(OPT_json);

  if (Error error = readChoice<Pipeline>(
          list->getLastArg(OPT_pipeline),
          {{"tuned", Pipeline::Tuned}, {"portable", Pipeline::Portable}},
          flags.compile.pipeline))
    return error;
  flags.threads = Executor::getNumAvailableCPUs();
  if (Error error = readInteger(list->getLastArg(OPT_threads), 1,
                                Executor::maxThreads, flags.threads))
    return error;
  if (list->hasArg(OPT_emit))
    flags.emit.emplace();
  if (Error error = readTarget(*list, flags))
    return error;
  if (flags.emit)
    if (Error error = parseStage("--emit", list->getLastArgValue(OPT_emit),
                                 flags.compile.gpu.has_value())
                          .moveInto(*flags.emit))
      return error;
  if (Error error = forwardToMLIR(*list))
    return error;
  // A benchmark times the compiler, and a kept kernel has no IR to print.
  if (const char *folder = std::getenv("CCV_CACHE_DIR");
      folder && !flags.bench && !list->hasArg(OPT_mlir))
    flags.cacheFolder = folder;
  flags.compile.tuning = TuningFile(getCacheFolder());

  if (flags.tune && (flags.emit || flags.bench || list->hasArg(OPT_schedule)))
    return createStringError(
        "--tune does not go with --emit, --bench or --schedule");
  if (flags.tune && flags.compile.pipeline == Pipeline::Portable)
    return createStringError("--tune does not go with --pipeline=portable");
  if (!flags.tune && list->hasArg(OPT_time_limit))
    return createStringError("--time-limit needs --tune");
  if (Error error = readInteger(list->getLastArg(OPT_time_limit), 0,
                                secondsPerDay, flags.timeLimit))
    return error;
  if (flags.tune && flags.compile.tuning.getPath().empty())
    return createStringError(
        "--tune needs CCV_CACHE_DIR, the folder to keep the winners in");
  if (flags.emit && (flags.bench || flags.json))
    return createStringError(
        "--emit runs nothing, so it does not go with --bench or --json");
  if (flags.paths.empty())
    return createStringError("no fixture file was given; see --help");
  return flags;
}

void Flags::printHelp(raw_ostream &os) {
  FlagTable().printHelp(
      os, "ccv-run FILE.json... [options]\n       ccv-run FILE.mlir [options]",
      overview);
  os << epilogue;
}
