//===- Flags.h - The command line of ccv-run --------------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_FLAGS_H
#define CCV_TOOLS_CCV_RUN_FLAGS_H

#include "ccv/Engine/CPUCompiler.h"
#include "ccv/Engine/CUDACompiler.h"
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
    return emit == Stage::Assembly && !onCUDA ? "#" : "//";
  }

  std::vector<std::string> paths;
  /// Whether `paths` is one .mlir file, which the next three are about.
  bool isFunction = false;
  std::string function;
  bool fuse = true;
  bool raise = true;
  std::vector<std::string> inputs, outputs;
  std::string filter;
  bool onCUDA = false;
  CPUOptions cpu;
  CUDAOptions cuda;
  int64_t threads = 1;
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
