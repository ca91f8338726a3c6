//===- ccv-run.cpp - Compile, run and check fixtures ----------------------===//

#include "Compare.h"
#include "Flags.h"
#include "Reporter.h"
#include "RunFunction.h"
#include "Runner.h"
#include "Support/CommandLine.h"
#include "Support/Files.h"
#include "Support/Tools.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Regex.h"

using namespace ccv;
using namespace llvm;

namespace {

struct SelectedCase {
  FixtureFile file;
  size_t index;
};

} // namespace

/// Opens every file before any case runs, so that a bad one fails at once.
static Expected<std::vector<SelectedCase>> selectCases(const Flags &flags) {
  Regex filter(flags.filter.empty() ? "^" : flags.filter);
  if (std::string why; !filter.isValid(why))
    return createStringError("--filter: " + why);

  std::vector<SelectedCase> selected;
  for (const std::string &path : flags.paths) {
    if (Error error = checkNotLFSPointer(path))
      return error;
    Expected<FixtureFile> file = FixtureFile::open(path);
    if (!file)
      return file.takeError();
    for (size_t index : seq(file->getNumCases()))
      if (filter.match(file->getCaseName(index)))
        selected.push_back({*file, index});
  }
  if (selected.empty())
    return createStringError(flags.filter.empty()
                                 ? "the files hold no case"
                                 : "no case matches --filter=" + flags.filter);
  return selected;
}

static Error emitCase(const Flags &flags, const Call &call,
                      Reporter &reporter) {
  // Many cases share their kernel.
  static StringMap<std::string> printed;
  Specialization specialization = Specialization::get(call);
  std::string &code = printed[specialization.getBytes()];
  if (code.empty())
    if (Error error = print(Source(specialization), flags.compile, *flags.emit)
                          .moveInto(code))
      return error;
  reporter.printCode(code, flags.getCommentMarker());
  return Error::success();
}

static Expected<Tuning> tuneCase(const Flags &flags, const Runner &runner,
                                 const Call &call, Reporter &reporter) {
  std::string shown;
  auto show = [&](size_t done, size_t total) {
    std::string detail =
        formatv(": schedule {0} of {1}", std::min(done + 1, total), total);
    if (std::exchange(shown, detail) != detail)
      reporter.showProgress(detail);
    return true;
  };
  Expected<Tuning> tuning =
      runner.tune(call, {static_cast<double>(flags.timeLimit), show});
  if (tuning && !tuning->whyNotOnDisk.empty())
    return createStringError(tuning->whyNotOnDisk);
  return tuning;
}

/// Without a runner, emits the case's kernel instead.
static Error runCase(const Flags &flags, const SelectedCase &selected,
                     const std::optional<Runner> &runner, Reporter &reporter) {
  Expected<FixtureCase> fixture = selected.file.readCase(selected.index);
  if (!fixture)
    return fixture.takeError();
  Expected<HostCall> operands = HostCall::create(*fixture);
  if (!operands)
    return operands.takeError();
  Call call = operands->getCall(flags.inPlace);
  if (!runner)
    return emitCase(flags, call, reporter);

  if (Error error = runner->run(call))
    return error;
  if (Error error = compareOutputs(*fixture, *operands))
    return error;
  std::optional<Timing> timing;
  if (flags.bench)
    if (Error error = runner->benchmark(call).moveInto(timing))
      return error;
  std::optional<Tuning> tuning;
  if (flags.tune)
    if (Error error = tuneCase(flags, *runner, call, reporter).moveInto(tuning))
      return error;
  reporter.pass(timing, tuning);
  return Error::success();
}

/// Returns whether every case passed.
static Expected<bool> runAll(const Flags &flags) {
  Expected<std::vector<SelectedCase>> cases = selectCases(flags);
  if (!cases)
    return cases.takeError();

  std::optional<Runner> runner;
  Reporter::Format format = Reporter::Format::Code;
  if (!flags.emit) {
    format = flags.json ? Reporter::Format::JSON : Reporter::Format::Text;
    if (Error error = Runner::create(flags).moveInto(runner))
      return error;
  }

  Reporter reporter(format, cases->size());
  for (const SelectedCase &selected : *cases) {
    reporter.start(selected.file.getCaseName(selected.index));
    if (Error error = runCase(flags, selected, runner, reporter))
      reporter.fail(std::move(error));
  }
  return reporter.finish();
}

static Expected<bool> runCommand(ArrayRef<const char *> arguments) {
  Expected<Flags> flags = Flags::parse(arguments);
  if (!flags)
    return flags.takeError();
  if (flags->help)
    Flags::printHelp(outs());
  else if (flags->version)
    outs() << "ccv-run " CCV_VERSION "\n";
  else
    return flags->isFunction ? runFunction(*flags) : runAll(*flags);
  return true;
}

int ccvRunMain(int argc, char **argv) {
  enum ExitCode : uint8_t { Passed, Failed, Unusable };

  InitLLVM llvm(argc, argv);
  // LLVM's own handler aborts.
  std::set_new_handler([] {
    outs().flush();
    errs() << "ccv-run: error: out of memory\n";
    std::_Exit(Unusable);
  });
  Expected<bool> passed = runCommand(ArrayRef(argv, argc).drop_front());
  Error error = passed ? finishOutput() : passed.takeError();
  if (!error)
    return *passed ? Passed : Failed;
  printError("ccv-run", std::move(error));
  return Unusable;
}
