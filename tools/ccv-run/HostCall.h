//===- HostCall.h - A case's operands in memory -----------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_HOSTCALL_H
#define CCV_TOOLS_CCV_RUN_HOSTCALL_H

#include "Fixture.h"
#include "HostArray.h"
#include "ccv/Runtime/CallChecks.h"

namespace ccv {

struct HostCall {
  /// Fills the inputs and poisons the outputs. Refuses a case that breaks a C
  /// constraint before it allocates anything.
  static llvm::Expected<HostCall> create(const FixtureCase &fixture);

  /// Views the arrays. In place, `final_state` is given a copy of the initial
  /// state and serves as both, which keeps the original for the reference. So
  /// does `output` for a residual. A pool is always in place.
  Call getCall(bool inPlace);

  /// The operand must be present.
  const HostArray &operator[](Operand operand) const {
    return *arrays[operand];
  }

  /// The states as they were before the call.
  const HostArray &getOldStates() const {
    return oldPool ? *oldPool : (*this)[Operand::InitialState];
  }

  OpKind kind;
  Attributes attributes;
  PerOperand<HostArray> arrays;
  std::optional<HostArray> oldPool;
};

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_HOSTCALL_H
