//===- FixtureFuzzer.cpp - Fuzz the fixture reader ------------------------===//

#include "HostCall.h"

#include "llvm/Support/MathExtras.h"

using namespace ccv;

/// Filling a case that is near the limit would take the fuzzer's whole time.
static bool isSmall(const FixtureCase &fixture) {
  return llvm::all_of(allOperands, [&](Operand operand) {
    const std::optional<FixtureTensor> &tensor = fixture.tensors[operand];
    return !tensor || (tensor->placing.countElements(tensor->shape) < 10'000 &&
                       Placing().countElements(tensor->shape) < 10'000);
  });
}

static llvm::Error readCase(const FixtureFile &file, size_t index) {
  llvm::Expected<FixtureCase> fixture = file.readCase(index);
  if (!fixture || !isSmall(*fixture))
    return fixture.takeError();
  llvm::Expected<HostCall> operands = HostCall::create(*fixture);
  if (!operands)
    return operands.takeError();
  Call call = operands->getCall(/*inPlace=*/index % 2 == 1);
  if (!checkCall(call).failed())
    std::ignore = checkRules(call);
  return llvm::Error::success();
}

// NOLINTNEXTLINE(readability-identifier-naming, misc-use-internal-linkage)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  llvm::Expected<FixtureFile> file = FixtureFile::parse({data, size}, "input");
  for (size_t index = 0; file && index < file->getNumCases(); ++index)
    consumeError(readCase(*file, index));
  consumeError(file.takeError());
  return 0;
}
