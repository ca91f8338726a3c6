//===- Draft.h - A file that appears whole or not at all --------*- C++ -*-===//

#ifndef CCV_TOOLS_SUPPORT_DRAFT_H
#define CCV_TOOLS_SUPPORT_DRAFT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace ccv {

/// A file beside its destination, which is removed unless it is published. It
/// then has the destination's mode, and is seen through each of its links.
class Draft {
public:
  explicit Draft(llvm::StringRef destination, llvm::StringRef extension = "");
  Draft(const Draft &) = delete;
  Draft &operator=(const Draft &) = delete;
  ~Draft();

  llvm::StringRef getPath() const { return path; }
  /// Writes the pieces one after another.
  llvm::Error write(llvm::ArrayRef<llvm::StringRef> pieces) const;
  llvm::Error publish() const;

private:
  llvm::Error check(std::error_code error) const;
  std::error_code copyMode() const;

  std::string destination, path;
};

} // namespace ccv

#endif // CCV_TOOLS_SUPPORT_DRAFT_H
