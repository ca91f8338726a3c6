//===- Compare.h - Judge a call's outputs -----------------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_COMPARE_H
#define CCV_TOOLS_CCV_RUN_COMPARE_H

#include "HostCall.h"

namespace ccv {

/// Compares each output of `call` with the fixture's data, or with the
/// reference where it has none. For each one that differs, the error gives the
/// first bad element and the number of them.
llvm::Error compareOutputs(const FixtureCase &fixture, const HostCall &call);

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_COMPARE_H
