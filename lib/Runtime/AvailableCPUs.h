//===- AvailableCPUs.h - How many CPUs the process may use ------*- C++ -*-===//

#ifndef CCV_LIB_RUNTIME_AVAILABLECPUS_H
#define CCV_LIB_RUNTIME_AVAILABLECPUS_H

#include <optional>
#include <string>

namespace ccv {

/// Returns how many whole CPUs' time the process's control groups allow, and at
/// least 1. `root` stands for "/", so that a test can lay out a container.
std::optional<unsigned> readCPUQuota(const std::string &root = "");

} // namespace ccv

#endif // CCV_LIB_RUNTIME_AVAILABLECPUS_H
