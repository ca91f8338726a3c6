//===- Status.h - Success, or why not ---------------------------*- C++ -*-===//

#ifndef CCV_CONTRACT_STATUS_H
#define CCV_CONTRACT_STATUS_H

#include <string>
#include <utility>

namespace ccv {

/// The outcome of a check. The layers that run without LLVM use it in place of
/// llvm::Error.
class [[nodiscard]] Status {
public:
  static Status success() { return Status(std::string()); }
  /// `message` must not be empty.
  static Status failure(std::string message) {
    return Status(std::move(message));
  }

  bool failed() const { return !message.empty(); }
  const std::string &getMessage() const { return message; }

private:
  explicit Status(std::string message) : message(std::move(message)) {}

  std::string message;
};

/// Prints a failure that has no caller to go to, as in a destructor.
void warnOnFailure(const Status &status);

} // namespace ccv

/// Returns a Status from the enclosing function if it is a failure.
#define CCV_TRY(expression)                                                    \
  do {                                                                         \
    if (::ccv::Status tried = (expression); tried.failed())                    \
      return tried;                                                            \
  } while (false)

#endif // CCV_CONTRACT_STATUS_H
