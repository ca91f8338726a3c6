//===- CommandLine.h - Reading flags, and reporting errors ------*- C++ -*-===//

#ifndef CCV_TOOLS_SUPPORT_COMMANDLINE_H
#define CCV_TOOLS_SUPPORT_COMMANDLINE_H

#include "llvm/ADT/StringExtras.h"
#include "llvm/Option/ArgList.h"
#include "llvm/Option/OptTable.h"
#include "llvm/Support/Error.h"

namespace ccv {

/// Fails on a flag that is unknown or lacks its value. `table` must outlive the
/// result. `switches` are the names of more flags. One that ends in `=` takes a
/// value.
llvm::Expected<llvm::opt::InputArgList>
splitArguments(const llvm::opt::OptTable &table,
               llvm::ArrayRef<const char *> arguments,
               llvm::ArrayRef<std::string> switches = {});

/// Returns each use of one of those switches, as it was written.
llvm::SmallVector<llvm::StringRef>
findSwitches(const llvm::opt::InputArgList &list, llvm::StringRef name);

/// Words a bad value as "--threads: expected 1 to 1024, found '0'".
llvm::Error refuseValue(const llvm::opt::Arg &flag,
                        const llvm::Twine &expected);

// These leave `result` as it is if the flag was not given.

template <typename T, typename Result>
llvm::Error readChoice(const llvm::opt::Arg *flag,
                       llvm::ArrayRef<std::pair<llvm::StringRef, T>> choices,
                       Result &result) {
  if (!flag)
    return llvm::Error::success();
  for (auto [name, choice] : choices)
    if (name == flag->getValue()) {
      result = choice;
      return llvm::Error::success();
    }
  return refuseValue(*flag,
                     "one of " + llvm::join(make_first_range(choices), ", "));
}

llvm::Error readInteger(const llvm::opt::Arg *flag, int64_t min, int64_t max,
                        int64_t &result);

/// Escapes control characters and broken UTF-8, so that text from a file cannot
/// forge a line or drive the terminal.
std::string makePrintable(llvm::StringRef text);

/// Flushes standard output, and fails if it could not be written.
llvm::Error finishOutput();

void printError(llvm::StringRef tool, llvm::Error error);

} // namespace ccv

#endif // CCV_TOOLS_SUPPORT_COMMANDLINE_H
