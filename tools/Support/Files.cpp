//===- Files.cpp - Checks on the files that a tool is given ---------------===//

#include "Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <filesystem>

using namespace llvm;
using namespace llvm::sys;

std::string ccv::followLinks(StringRef path) {
  // Linux gives up after as many, which ends a loop.
  constexpr int maxLinks = 40;
  std::filesystem::path place = path.str();
  std::error_code error;
  for (int count = 0; count < maxLinks && is_symlink(place, error); ++count)
    place = place.parent_path() / read_symlink(place, error);
  return place;
}

Error ccv::writeFile(StringRef path, StringRef contents) {
  std::error_code error;
  raw_fd_ostream file(path, error);
  if (!error) {
    (file << contents).flush();
    error = file.error();
    file.clear_error();
  }
  return error ? createFileError(path, error) : Error::success();
}

static bool isSameFile(StringRef first, StringRef second) {
  if (fs::exists(first))
    return fs::is_regular_file(first) && fs::equivalent(first, second);
  auto getFolder = [](StringRef file) {
    return path::has_parent_path(file) ? path::parent_path(file) : ".";
  };
  return !first.empty() && path::filename(first) == path::filename(second) &&
         fs::equivalent(getFolder(first), getFolder(second));
}

Error ccv::checkDistinct(StringRef flag, StringRef output, StringRef other) {
  if (!isSameFile(followLinks(output),
                  other == "-" ? "/dev/stdin" : followLinks(other)))
    return Error::success();
  return createStringError(flag + ": expected a file of its own, but '" +
                           output + "' would overwrite '" + other + "'");
}

Error ccv::checkNotLFSPointer(StringRef path) {
  constexpr StringLiteral firstLine =
      "version https://git-lfs.github.com/spec/";
  // Reading from a pipe would take the bytes away.
  if (!fs::is_regular_file(path))
    return Error::success();
  auto start = MemoryBuffer::getFileSlice(path, firstLine.size(), /*Offset=*/0);
  if (!start || (*start)->getBuffer() != firstLine)
    return Error::success();
  return createStringError(path + " is a Git LFS pointer, not the file itself: "
                                  "run `git lfs pull`");
}
