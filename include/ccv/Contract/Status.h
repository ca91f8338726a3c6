//===- Status.h - Success, or why not ---------------------------*- C++ -*-===//

#ifndef CCV_CONTRACT_STATUS_H
#define CCV_CONTRACT_STATUS_H

#include <cstdint>
#include <string>
#include <utility>

namespace ccv {

/// The outcome of a check. The layers that run without LLVM use it in place of
/// llvm::Error.
class [[nodiscard]] Status {
public:
  enum class Kind : uint8_t {
    Success,
    InvalidValue,
    InvalidType,
    /// The machine lacks what the code needs.
    Unavailable,
    Other,
  };

  static Status success() { return {Kind::Success, std::string()}; }
  static Status failure(std::string message, Kind kind = Kind::Other) {
    return {kind, std::move(message)};
  }

  bool failed() const { return kind != Kind::Success; }
  Kind getKind() const { return kind; }
  const std::string &getMessage() const { return message; }

private:
  Status(Kind kind, std::string message)
      : kind(kind), message(std::move(message)) {}

  Kind kind;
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
