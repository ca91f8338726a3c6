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
                         "; each also serves later GPUs");
}

Status ccv::describeStatusWord(uint32_t word) {
  struct Report {
    Rule rule;
    const char *name, *subject, *expected;
  };
  constexpr std::array<Report, 5> reports = {{
      {Rule::R1, "R1", "offsets", "a first offset of 0"},
      {Rule::R2, "R2", "offsets", "none below the one before it"},
      {Rule::R3, "R3", "offsets", "an end at N, or with a pool before it"},
      {Rule::R4, "R4", "slots and write_slots", "every slot below S"},
      {Rule::R6, "R6", "accepted", "counts from 0 to U"},
  }};
  for (const Report &report : reports)
    if (word & getStatusBit(report.rule))
      return violation(report.name, report.subject, report.expected,
                       "otherwise on the device");
  return Status::success();
}
