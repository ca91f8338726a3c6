//===- WriteFixture.h - Save a case for ccv-run -----------------*- C++ -*-===//

#ifndef CCV_TEST_UNIT_SUPPORT_WRITEFIXTURE_H
#define CCV_TEST_UNIT_SUPPORT_WRITEFIXTURE_H

#include "Target.h"

namespace ccv::test {

/// Writes a file of one case, with every value spelt out, and with the strides
/// and the alignment that `placement` gives each operand.
llvm::Error writeFixture(llvm::StringRef path, const FixtureCase &fixture,
                         const Placement &placement);

} // namespace ccv::test

#endif // CCV_TEST_UNIT_SUPPORT_WRITEFIXTURE_H
