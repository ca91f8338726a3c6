//===- Reporter.cpp - What ccv-run prints ---------------------------------===//

#include "Reporter.h"
#include "Support/CommandLine.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Process.h"

using namespace ccv;
using namespace llvm;

static void printJSON(StringRef name, function_ref<void(json::OStream &)> add) {
  json::OStream stream(outs());
  stream.object([&] {
    stream.attribute("name", name);
    add(stream);
  });
  outs() << '\n';
}

void Reporter::start(StringRef caseName) {
  name = caseName;
  outs().flush();
  showProgress("");
}

void Reporter::showProgress(const std::string &detail) const {
  if (!errs().is_displayed())
    return;
  clearProgress();
  // A line that wraps could not be cleared.
  unsigned columns = sys::Process::StandardErrColumns();
  std::string line = "[" + std::to_string(numPassed + numFailed + 1) + "/" +
                     std::to_string(numCases) + "] " + name + detail;
  errs() << makePrintable(line.substr(0, (columns ? columns : 80) - 1));
}

void Reporter::clearProgress() const {
  if (errs().is_displayed())
    errs() << "\r\x1b[K";
}

void Reporter::pass(const std::optional<Timing> &timing,
                    const std::optional<Tuning> &tuning) {
  clearProgress();
  ++numPassed;
  if (format == Format::JSON) {
    printJSON(name, [&](json::OStream &stream) {
      stream.attribute("passed", true);
      if (tuning) {
        stream.attributeArray("schedules", [&] {
          for (const auto &[schedule, seconds] : tuning->trials)
            stream.value(
                json::Object{{"schedule", schedule}, {"seconds", seconds}});
        });
        stream.attribute("winner", tuning->winner);
      }
      if (!timing)
        return;
      stream.attribute("seconds", timing->seconds);
      stream.attribute("copy_seconds", timing->copySeconds);
      stream.attribute("compile_seconds", timing->compileSeconds);
    });
    return;
  }
  outs() << "PASS " << makePrintable(name);
  if (timing)
    outs().indent(24 - std::min<size_t>(name.size(), 24)) << llvm::format(
        " %10.1f us  copy %10.1f us  ratio %5.2f  compile %4.0f ms",
        timing->seconds * 1e6, timing->copySeconds * 1e6,
        timing->seconds / timing->copySeconds, timing->compileSeconds * 1e3);
  if (tuning)
    outs() << llvm::format(" %.1f us by default, %.1f us with ",
                           tuning->getDefault().seconds * 1e6,
                           tuning->getWinner().seconds * 1e6)
           << tuning->getWinner().schedule;
  outs() << '\n';
}

void Reporter::fail(Error error) {
  clearProgress();
  ++numFailed;
  std::string why = makePrintable(toString(std::move(error)));
  if (format == Format::JSON) {
    printJSON(name, [&](json::OStream &stream) {
      stream.attribute("passed", false);
      stream.attribute("error", why);
    });
    return;
  }
  (format == Format::Text ? outs() : errs())
      << "FAIL " << makePrintable(name) << ": " << why << '\n';
}

void Reporter::printCode(StringRef code, StringRef commentMarker) {
  clearProgress();
  // This is the marker that --split-input-file looks for.
  if (numPassed++ > 0)
    outs() << commentMarker << " -----\n";
  outs() << commentMarker << ' ' << makePrintable(name) << '\n' << code;
}

bool Reporter::finish() const {
  outs().flush();
  if (format != Format::Code || numFailed > 0)
    (format == Format::Text ? outs() : errs())
        << numPassed << " passed, " << numFailed << " failed\n";
  return numFailed == 0;
}
