//===- Reporter.h - What ccv-run prints -------------------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_REPORTER_H
#define CCV_TOOLS_CCV_RUN_REPORTER_H

#include "Benchmark.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace ccv {

/// Prints a line for each case, and shows progress on a terminal.
class Reporter {
public:
  enum class Format : uint8_t {
    Text,
    /// Standard output has one JSON object a line, and nothing else.
    JSON,
    /// Standard output has the emitted code, and nothing else.
    Code,
  };

  Reporter(Format format, size_t numCases)
      : format(format), numCases(numCases) {}

  void start(llvm::StringRef caseName);
  /// On a terminal, shows `detail` after the name of the case in hand.
  void showProgress(const std::string &detail) const;
  /// One of these ends the case that was started.
  void pass(const std::optional<Timing> &timing,
            const std::optional<Tuning> &tuning);
  void fail(llvm::Error error);
  void printCode(llvm::StringRef code, llvm::StringRef commentMarker);

  /// Prints the totals, and returns whether every case passed.
  bool finish() const;

private:
  void clearProgress() const;

  Format format;
  size_t numCases, numPassed = 0, numFailed = 0;
  std::string name;
};

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_REPORTER_H
