//===- DeviceKernel.cpp - A GPU kernel and its launcher -------------------===//

#include "ccv/Contract/DeviceKernel.h"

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

uint32_t ccv::hashText(std::string_view message) {
  // FNV-1a. Objects hold the result, so std::hash would not do.
  uint32_t hash = 2166136261;
  for (unsigned char byte : message)
    hash = (hash ^ byte) * 16777619;
  return hash | 1;
}
