//===- Draft.cpp - A file that appears whole or not at all ----------------===//

#include "Draft.h"
#include "Files.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Signals.h"

using namespace ccv;
using namespace llvm;

Draft::Draft(StringRef destination, StringRef extension)
    : destination(followLinks(destination)) {
  SmallString<16> unique;
  sys::fs::createUniquePath(".%%%%%%%%", unique, /*MakeAbsolute=*/false);
  path = (this->destination + unique + extension).str();
  sys::RemoveFileOnSignal(path);
}

Draft::~Draft() { std::ignore = sys::fs::remove(path); }

Error Draft::write(ArrayRef<StringRef> pieces) const {
  // A link that is left is part of a loop.
  if (sys::fs::is_symlink_file(destination) ||
      (sys::fs::exists(destination) && !sys::fs::is_regular_file(destination)))
    return createStringError(destination + " is not a regular file");
  std::error_code error;
  raw_fd_ostream file(path, error);
  // Others must not read in the draft what they cannot in the destination.
  if (!error)
    error = copyMode();
  if (!error) {
    for (StringRef piece : pieces)
      file << piece;
    file.close();
    error = file.error();
    file.clear_error();
  }
  return check(error);
}

Error Draft::publish() const {
  // To rename would leave the other hard links with the old contents.
  if (sys::fs::file_status old;
      !sys::fs::status(destination, old) && old.getLinkCount() > 1)
    return check(sys::fs::copy_file(path, destination));
  // A linker makes its output anew.
  if (std::error_code error = copyMode())
    return check(error);
  return check(sys::fs::rename(path, destination));
}

std::error_code Draft::copyMode() const {
  ErrorOr<sys::fs::perms> mode = sys::fs::getPermissions(destination);
  return mode ? sys::fs::setPermissions(path, *mode) : std::error_code();
}

Error Draft::check(std::error_code error) const {
  return error ? createFileError(destination, error) : Error::success();
}
