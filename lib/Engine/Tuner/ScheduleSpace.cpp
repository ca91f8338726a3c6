//===- ScheduleSpace.cpp - The schedules that the tuner tries -------------===//

#include "ccv/Engine/Tuner/ScheduleSpace.h"

#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Engine/LoadedCache.h"
#include "ccv/Kernel/CPU/Schedule.h"
#include "ccv/Kernel/CUDA/Schedule.h"
#include "mlir/AsmParser/AsmParser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace ccv;
using namespace mlir;

/// A CPU's fields, and the values to try for each. `fma` would change bits. To
/// turn `unroll_taps` on for many taps could take minutes to compile.
static constexpr std::pair<StringLiteral, StringLiteral> cpuFields[] = {
    {"rows", "1 2 3 4 6 8 12"},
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
    {"strip_tiles", "1 2 4 8"},
    {"strip_rows", "24 48 96 192"},
    {"tap_group", "1 2 4"},
    {"unroll_taps", "false"},
    {"window", "false"},
};

static Source createSource(const Specialization &kernel) {
  std::unique_lock lock = lockCompiler();
  return Source(kernel);
}

ScheduleSpace::ScheduleSpace(const Specialization &kernel,
                             const CompileOptions &options)
    : source(createSource(kernel)), cpu(options.cpu) {
  if (options.gpu)
    warnOnFailure(parseCUDAArchitecture(options.gpu->arch, architecture));
}

std::string ScheduleSpace::getDefault() const {
  std::unique_lock lock = lockCompiler();
  if (architecture != 0)
    return llvm::to_string(
        listCUDASchedules(source.getOp(), architecture).front());
  return llvm::to_string(
      chooseCPUSchedule(source.getOp(), cantFail(CPUTarget::get(cpu))));
}

static Attribute parseChanged(MLIRContext *context, StringRef schedule,
                              StringRef field, StringRef value) {
  auto [mnemonic, fields] = schedule.drop_back().split('<');
  std::string text = (mnemonic + "<" + field + " = " + value).str();
  for (StringRef other : llvm::split(fields, ", "))
    if (other.split(" = ").first != field)
      text += (", " + other).str();
  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  return parseAttribute(text + ">", context);
}

std::vector<std::string> ScheduleSpace::listRivals(StringRef best) const {
  std::unique_lock lock = lockCompiler();
  StatefulOp op = source.getOp();
  std::vector<std::string> rivals;
  // A GPU's limit on registers follows from the other fields, so those cannot
  // vary one at a time.
  if (architecture != 0) {
    for (Attribute schedule : listCUDASchedules(op, architecture))
      rivals.push_back(llvm::to_string(schedule));
    return rivals;
  }
  CPUTarget target = cantFail(CPUTarget::get(cpu));
  for (const auto &[field, values] : cpuFields)
    for (StringRef value : llvm::split(values, ' '))
      if (Attribute changed = parseChanged(op.getContext(), best, field, value);
          changed && findMisfit(op, changed, target).empty())
        rivals.push_back(llvm::to_string(changed));
  return rivals;
}
