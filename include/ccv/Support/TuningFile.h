//===- TuningFile.h - The schedules that the tuner found --------*- C++ -*-===//

#ifndef CCV_SUPPORT_TUNINGFILE_H
#define CCV_SUPPORT_TUNINGFILE_H

#include "ccv/Contract/Specialization.h"

#include "llvm/Support/Error.h"

#include <map>

namespace ccv {

/// The text file `tuning.txt` in a cache folder. docs/tuning.md has its format.
class TuningFile {
public:
  /// Keeps its winners only in memory, as with an empty `folder`.
  TuningFile() = default;
  /// Reads the file, if there is one. What cannot be read costs only speed, so
  /// it gets a warning.
  explicit TuningFile(llvm::StringRef folder);

  /// Names one kernel in one phase. `target` is such as "x86-64-v3" or "sm_90".
  static std::string getKey(llvm::StringRef target, Phase phase,
                            const Specialization &kernel);

  /// Returns the schedule's text, or nothing for the default.
  llvm::StringRef find(llvm::StringRef key) const;

  /// If the file cannot be written, this fails, but `find` still gives the
  /// schedule.
  llvm::Error add(llvm::StringRef key, llvm::StringRef schedule);

  /// Returns text that is equal for two files with the same winners.
  std::string summarize() const;

  const std::string &getPath() const { return path; }

private:
  void parse(llvm::StringRef text);

  std::string path;
  std::map<std::string, std::string, std::less<>> schedules;
};

} // namespace ccv

#endif // CCV_SUPPORT_TUNINGFILE_H
