//===- ScheduleSpace.cpp - The CPU schedules to try -----------------------===//

#include "ccv/Engine/Tuner/ScheduleSpace.h"

#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Engine/KernelCache.h"
#include "ccv/Engine/KernelModule.h"
#include "ccv/Kernel/CPU/Passes.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace ccv;
using namespace mlir;

/// Fields, and the values to try for each. `fma` would change bits. To turn
/// `unroll_taps` on for many taps could take minutes to compile.
static constexpr std::pair<StringLiteral, StringLiteral> space[] = {
    {"rows", "1 2 3 4 6 8"},
    {"lanes", "8 16 32 64"},
    {"channel_block", "64 256 512 1024 2048 4096"},
    {"token_tile", "16 32 64 128 512 2048"},
    {"stages", "1 2 3 4"},
    {"decode_lag", "0 1 2 3"},
    {"flat_width", "2 5 17"},
    {"decode_width", "0 8 24"},
    {"finish_rows", "1 2 4"},
    {"wide_tiles", "1 2 4"},
    {"time_tiles", "1 2 4"},
    {"transpose_lanes", "8 16 32"},
    {"streams", "false true"},
    {"stream_state_kib", "1024 4096 65536"},
    {"stream_output_kib", "4096 32768"},
    {"whole_slots", "false true"},
    {"pairs", "0 1"},
    {"narrow_rows", "2 4 8"},
    {"sequence_cost", "1 4 16"},
    {"unroll_taps", "false"},
    {"window", "false"},
};

std::vector<ScheduleChange> ccv::listScheduleChanges() {
  std::vector<ScheduleChange> changes;
  for (const auto &[field, values] : space)
    for (StringRef value : llvm::split(values, ' '))
      changes.push_back({field, value});
  return changes;
}

llvm::Expected<std::string>
ccv::getDefaultSchedule(const Specialization &kernel, const std::string &cpu) {
  std::unique_lock lock = lockCompiler();
  KernelModule module(kernel);
  if (llvm::Error error = module.run([&](OpPassManager &pm) {
        pm.addPass(createChooseCPUSchedulePass({cpu}));
      }))
    return error;
  return llvm::to_string(module.getOp()->getAttr(CCVDialect::scheduleAttrName));
}

std::optional<std::string> ccv::applyChange(StringRef schedule,
                                            ScheduleChange change) {
  auto [mnemonic, fields] = schedule.drop_back().split('<');
  std::string text =
      (mnemonic + "<" + change.field + " = " + change.value).str();
  for (StringRef field : llvm::split(fields, ", "))
    if (field.split(" = ").first != change.field)
      text += (", " + field).str();

  std::unique_lock lock = lockCompiler();
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<CCVDialect>();
  ScopedDiagnosticHandler silence(&context, [](Diagnostic &) {});
  if (Attribute changed = parseAttribute(text + ">", &context))
    return llvm::to_string(changed);
  return std::nullopt;
}
