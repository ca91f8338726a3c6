//===- Status.cpp - Success, or why not -----------------------------------===//

#include "ccv/Contract/Status.h"

#include <cstdio>

void ccv::warnOnFailure(const Status &status) {
  if (status.failed())
    std::fprintf(stderr, "ccv: warning: %s\n", status.getMessage().c_str());
}
