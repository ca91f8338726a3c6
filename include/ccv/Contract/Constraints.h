//===- Constraints.h - The constraints C1 to C14 ----------------*- C++ -*-===//

#ifndef CCV_CONTRACT_CONSTRAINTS_H
#define CCV_CONTRACT_CONSTRAINTS_H

#include "ccv/Contract/ArrayType.h"
#include "ccv/Contract/Attributes.h"
#include "ccv/Contract/Operands.h"
#include "ccv/Contract/Status.h"

namespace ccv {

inline constexpr int64_t maxTaps = 1024;
inline constexpr int64_t maxHistory = 65536;

/// Words a violation: "C4: bias: expected shape [C] = [2], found [3]".
Status violation(std::string_view constraint, std::string_view subject,
                 std::string_view expected, std::string_view found,
                 Status::Kind kind = Status::Kind::InvalidValue);

/// The constraints on what the integer operands hold.
enum class Rule : uint8_t { R1, R2, R3, R4, R5, R6, R7, R8, R9 };

/// Words a violation for which there are no values to show.
Status violation(Rule rule, std::string_view found);

/// Checks C8 to C10, then C1 to C6, C12, the other inputs, C7 and the outputs,
/// and returns the first violation. A dynamic size matches any other. Success
/// allocates nothing, since every call of a kernel passes through here.
Status checkConstraints(OpKind kind, const Attributes &attributes,
                        const PerOperand<ArrayType> &types);

} // namespace ccv

#endif // CCV_CONTRACT_CONSTRAINTS_H
