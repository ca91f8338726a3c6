//===- Files.h - Checks on the files that a tool is given -------*- C++ -*-===//

#ifndef CCV_TOOLS_SUPPORT_FILES_H
#define CCV_TOOLS_SUPPORT_FILES_H

#include "llvm/Support/Error.h"

namespace ccv {

/// Follows symbolic links to the path that a write would reach, which need not
/// exist yet.
std::string followLinks(llvm::StringRef path);

/// Writes in place. A `path` of "-" is standard output.
llvm::Error writeFile(llvm::StringRef path, llvm::StringRef contents);

/// Fails if `output`, the value of `flag`, is the regular file `other` under
/// any name, or would be once both are written. An `other` of "-" is standard
/// input, and an empty path is no file.
llvm::Error checkDistinct(llvm::StringRef flag, llvm::StringRef output,
                          llvm::StringRef other);

/// Fails if the file is what a clone without Git LFS has in place of the real
/// one. Any other trouble with it is left to its reader.
llvm::Error checkNotLFSPointer(llvm::StringRef path);

} // namespace ccv

#endif // CCV_TOOLS_SUPPORT_FILES_H
