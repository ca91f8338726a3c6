//===- HostCall.h - A case's operands in memory -----------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_HOSTCALL_H
#define CCV_TOOLS_CCV_RUN_HOSTCALL_H

#include "Fixture.h"
#include "HostArray.h"
#include "ccv/Runtime/Call.h"

namespace ccv {

struct HostCall {
  /// Fills the inputs and poisons the outputs. Refuses a case that breaks C1 to
  /// C11 before it allocates anything.
  static llvm::Expected<HostCall> create(const FixtureCase &fixture);

  /// Views the arrays. In place, `final_state` is given a copy of the initial
  /// state and serves as both, which keeps the original for the reference.
  Call getCall(bool inPlace);

  /// The operand must be present.
  const HostArray &operator[](Operand operand) const {
    return *arrays[operand];
  }

  Attributes attributes;
  PerOperand<HostArray> arrays;
};

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_HOSTCALL_H
