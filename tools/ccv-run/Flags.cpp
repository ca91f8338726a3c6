//===- Flags.cpp - The command line of ccv-run ----------------------------===//

#include "Flags.h"

#include "ccv/Codegen/CPU/Target.h"
#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Engine/Errors.h"
#include "ccv/Runtime/ThreadPool.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Option/ArgList.h"
#include "llvm/Option/OptTable.h"
#include "llvm/Option/Option.h"

using namespace ccv;
using namespace llvm;
using namespace llvm::opt;

static constexpr const char *overview =
    R"(Compiles VarlenCausalConvWithState for each case in the fixture
files, runs it, and compares the outputs with the expected values.)";

static constexpr const char *epilogue = R"(
EXAMPLES:
  ccv-run fixtures/conformance.json
  ccv-run fixtures/conformance.json --target=cuda
  ccv-run fixtures/workloads.json --bench --threads=1
  ccv-run fixtures/workloads.json --filter=decode1-bfloat16 --emit=asm

Exits with 0 when all cases pass, 1 when one fails or is refused, and 2 when a
file or flag is unusable or no case was selected.
)";

static constexpr unsigned maxThreads = 1024;

namespace {

enum OptionID : uint8_t {
  OPT_INVALID = 0,
#define OPTION(...) LLVM_MAKE_OPT_ID(__VA_ARGS__),
#include "Flags.inc"
#undef OPTION
};

#define OPTTABLE_STR_TABLE_CODE
#define OPTTABLE_PREFIXES_TABLE_CODE
#include "Flags.inc"
#undef OPTTABLE_STR_TABLE_CODE
#undef OPTTABLE_PREFIXES_TABLE_CODE

constexpr OptTable::Info optionInfos[] = {
#define OPTION(...) LLVM_CONSTRUCT_OPT_INFO(__VA_ARGS__),
#include "Flags.inc"
#undef OPTION
};

struct FlagTable : GenericOptTable {
  FlagTable()
      : GenericOptTable(OptionStrTable, OptionPrefixesTable, optionInfos) {
    setDashDashParsing(true);
  }
};

} // namespace

static Expected<InputArgList> splitArguments(ArrayRef<const char *> arguments) {
  FlagTable table;
  unsigned missingIndex = 0;
  unsigned missingCount = 0;
  InputArgList list = table.ParseArgs(arguments, missingIndex, missingCount);
  if (missingCount > 0)
    return createStringError("%s needs a value", arguments[missingIndex]);
  if (const Arg *unknown = list.getLastArg(OPT_UNKNOWN)) {
    std::string spelling = unknown->getAsString(list);
    std::string nearest;
    return createStringError("unknown flag '" + spelling + "'; " +
                             (table.findNearest(spelling, nearest) <= 2
                                  ? "did you mean '" + nearest + "'?"
                                  : "see --help"));
  }
  return list;
}

/// If `flag` was given, sets `result` to the choice that its value names.
template <typename T, typename Result>
static Error readChoice(const Arg *flag,
                        std::initializer_list<std::pair<StringRef, T>> choices,
                        Result &result) {
  if (!flag)
    return Error::success();
  for (auto [name, choice] : choices)
    if (name == flag->getValue()) {
      result = choice;
      return Error::success();
    }
  return createStringError(flag->getSpelling().rtrim('=') +
                           ": expected one of " +
                           join(make_first_range(choices), ", ") + ", found '" +
                           flag->getValue() + "'");
}

static Error readThreads(const Arg *flag, unsigned &threads) {
  threads = ThreadPool::getNumAvailableCPUs();
  if (flag && (!to_integer(flag->getValue(), threads, 10) || threads < 1 ||
               threads > maxThreads))
    return createStringError("--threads: expected 1 to %u, found '%s'",
                             maxThreads, flag->getValue());
  return Error::success();
}

/// Reads the target, and refuses flags that belong to the other one.
static Error readTarget(const InputArgList &list, Flags &flags) {
  StringRef stage = list.getLastArgValue(OPT_emit);
  const Arg *forCUDA = stage == "gpu" || stage == "ptx"
                           ? list.getLastArg(OPT_emit)
                           : list.getLastArg(OPT_gpu_arch);
  const Arg *forCPU = list.getLastArg(OPT_cpu);
  if (stage == "asm")
    forCPU = list.getLastArg(OPT_emit);
  if (flags.cpu.pipeline == Pipeline::Portable)
    forCPU = list.getLastArg(OPT_pipeline);

  flags.onCUDA = forCUDA && flags.emit;
  if (Error error =
          readChoice<bool>(list.getLastArg(OPT_target),
                           {{"cpu", false}, {"cuda", true}}, flags.onCUDA))
    return error;
  if (const Arg *misplaced = flags.onCUDA ? forCPU : forCUDA)
    return createStringError(misplaced->getAsString(list) + " needs --target=" +
                             (flags.onCUDA ? "cpu" : "cuda"));

  flags.cpu.cpu = list.getLastArgValue(OPT_cpu, "native");
  flags.cuda.arch =
      list.getLastArgValue(OPT_gpu_arch, flags.emit ? "sm_90" : "");
  flags.cpu.schedule = flags.cuda.schedule = list.getLastArgValue(OPT_schedule);
  if (!flags.onCUDA)
    return CPUTarget::get(flags.cpu.cpu).takeError();
  if (int number = 0; list.hasArg(OPT_gpu_arch))
    return toError(parseCUDAArchitecture(flags.cuda.arch, number));
  return Error::success();
}

Expected<Flags> Flags::parse(ArrayRef<const char *> arguments) {
  Expected<InputArgList> list = splitArguments(arguments);
  if (!list)
    return list.takeError();

  Flags flags;
  flags.help = list->hasArg(OPT_help);
  flags.version = list->hasArg(OPT_version);
  if (flags.help || flags.version)
    return flags;
  flags.paths = list->getAllArgValues(OPT_INPUT);
  flags.filter = list->getLastArgValue(OPT_filter);

  flags.inPlace = list->hasArg(OPT_in_place);
  flags.bench = list->hasArg(OPT_bench);
  flags.json = list->hasArg(OPT_json);

  if (Error error = readChoice<Pipeline>(
          list->getLastArg(OPT_pipeline),
          {{"tuned", Pipeline::Tuned}, {"portable", Pipeline::Portable}},
          flags.cpu.pipeline))
    return error;
  if (Error error = readChoice<Stage>(list->getLastArg(OPT_emit),
                                      {{"ccv", Stage::CCV},
                                       {"linalg", Stage::Linalg},
                                       {"gpu", Stage::GPU},
                                       {"llvm", Stage::LLVM},
                                       {"asm", Stage::Assembly},
                                       {"ptx", Stage::Assembly}},
                                      flags.emit))
    return error;
  if (Error error = readThreads(list->getLastArg(OPT_threads), flags.threads))
    return error;
  if (Error error = readTarget(*list, flags))
    return error;

  if (flags.emit && (flags.bench || flags.json))
    return createStringError(
        "--emit runs nothing, so it does not go with --bench or --json");
  if (flags.paths.empty())
    return createStringError("no fixture file was given; see --help");
  return flags;
}

void Flags::printHelp(raw_ostream &os) {
  FlagTable().printHelp(os, "ccv-run FILE.json... [options]", overview);
  os << epilogue;
}
