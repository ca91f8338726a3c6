//===- Stage.cpp - How far to compile -------------------------------------===//

#include "ccv/Engine/Stage.h"

using namespace ccv;

Status ccv::parseStage(std::string_view subject, std::string_view name,
                       bool onCUDA, Stage &stage) {
  const std::pair<const char *, Stage> stages[] = {
      {"ccv", Stage::CCV},
      {"linalg", Stage::Linalg},
      {"gpu", Stage::GPU},
      {"llvm", Stage::LLVM},
      {onCUDA ? "ptx" : "asm", Stage::Assembly}};
  std::string known;
  for (auto [spelling, candidate] : stages) {
    if (candidate == Stage::GPU && !onCUDA)
      continue;
    if (name == spelling) {
      stage = candidate;
      return Status::success();
    }
    known.append(known.empty() ? "" : ", ").append(spelling);
  }
  return Status::failure(std::string(subject) + ": expected one of " + known +
                             ", found '" + std::string(name) + "'",
                         Status::Kind::InvalidValue);
}
