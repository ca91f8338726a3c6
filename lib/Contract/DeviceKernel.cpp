//===- DeviceKernel.cpp - A GPU kernel and its launcher -------------------===//

#include "ccv/Contract/DeviceKernel.h"

#include "ccv/Contract/Constraints.h"

using namespace ccv;

Status ccv::parseCUDAArchitecture(std::string_view name, int &number) {
  std::string known;
  for (int candidate : cudaArchitectures) {
    std::string spelling = "sm_" + std::to_string(candidate);
    if (name == spelling) {
      number = candidate;
      return Status::success();
    }
    known += (known.empty() ? "" : ", ") + spelling;
  }
  return Status::failure("unknown GPU architecture '" + std::string(name) +
                             "': expected one of " + known +
                             "; each also serves later GPUs",
                         Status::Kind::InvalidValue);
}

Status ccv::describeStatusWord(uint32_t word) {
  for (Rule rule : {Rule::R1, Rule::R2, Rule::R3, Rule::R4, Rule::R6, Rule::R7})
    if (word & getStatusBit(rule))
      return violation(rule, "otherwise on the device");
  return Status::success();
}
