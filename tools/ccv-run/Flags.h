//===- Flags.h - The command line of ccv-run --------------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_FLAGS_H
#define CCV_TOOLS_CCV_RUN_FLAGS_H

#include "ccv/Engine/Compiler.h"
#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace llvm {
class raw_ostream;
} // namespace llvm

namespace ccv {

struct Flags {
  /// Fails on a flag that is unknown, has a bad value or contradicts another.
  static llvm::Expected<Flags> parse(llvm::ArrayRef<const char *> arguments);
  static void printHelp(llvm::raw_ostream &os);

  /// Starts a comment in what `emit` prints.
  llvm::StringRef getCommentMarker() const {
    return emit == Stage::Assembly && !compile.gpu ? "#" : "//";
  }

  std::vector<std::string> paths;
  /// Whether `paths` is one .mlir file, which the next three are about.
  bool isFunction = false;
  std::string function;
  std::vector<std::string> inputs, outputs;
  std::string filter;
  CompileOptions compile;
  int64_t threads = 1;
  /// For compiled code.
  std::string cacheFolder;
  std::optional<Stage> emit;
  bool inPlace = false;
  bool bench = false;
  bool tune = false;
  int64_t timeLimit = 60;
  bool json = false;
  bool help = false;
  bool version = false;
};

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_FLAGS_H
