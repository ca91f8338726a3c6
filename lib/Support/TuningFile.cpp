//===- TuningFile.cpp - The schedules that the tuner found ----------------===//

#include "ccv/Support/TuningFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace ccv;
using namespace llvm;

static void warn(const Twine &message) {
  warnOnFailure(Status::failure(message.str()));
}

TuningFile::TuningFile(StringRef folder) {
  if (folder.empty())
    return;
  SmallString<128> expanded;
  sys::fs::expand_tilde(folder + "/tuning.txt", expanded);
  path = expanded.str();
  if (!sys::fs::is_regular_file(path))
    return;
  // A mapping would fault if the file were cut short meanwhile.
  auto file = MemoryBuffer::getFileAsStream(path);
  if (!file) {
    warn(path + ": " + file.getError().message());
    return;
  }
  StringRef text = (*file)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  if (text.contains('\0'))
    warn(path + ": expected UTF-8 text, so it is ignored");
  else
    parse(text);
}

void TuningFile::parse(StringRef text) {
  // A key of another form would never be found, and nobody would know why.
  Regex wellFormed(
      "^[a-z0-9_-]+ (decode|prefill) [a-z_]+ [a-z0-9]+ taps=[0-9]+ "
      "width=-?[0-9]+( [a-z_]+(=[a-z0-9-]+)?)*$");
  for (size_t number = 1; !text.empty(); ++number) {
    SmallVector<StringRef> words;
    StringRef first = text.take_front(text.find_first_of("\r\n"));
    text = text.drop_front(first.size());
    text.consume_front("\r");
    text.consume_front("\n");
    SplitString(first, words);
    if (words.empty() || words.front().starts_with("#"))
      continue;
    std::string line = join(words, " ");
    auto [key, schedule] = StringRef(line).split(" = ");
    if (schedule.empty())
      warn(path + ":" + Twine(number) +
           ": expected KERNEL = SCHEDULE, so the line is ignored");
    else if (!wellFormed.match(key))
      warn(path + ":" + Twine(number) +
           ": expected TARGET PHASE OP TYPE taps=K width=W, in small letters "
           "and with plain spaces, so the line is ignored");
    else
      schedules[key.str()] = schedule;
  }
}

/// A key leaves out whatever has its default, so that it stays the same when
/// the ops gain an attribute or an operand.
std::string TuningFile::getKey(StringRef target, Phase phase,
                               const Specialization &kernel) {
  std::string key = formatv("{0} {1} {2} {3} taps={4} width={5}", target,
                            phase == Phase::Decode ? "decode" : "prefill",
                            getName(kernel.kind), getName(kernel.dataType),
                            kernel.taps, kernel.stateWidth);
  raw_string_ostream os(key);
  if (kernel.has(Operand::Weight) && kernel.weightType != kernel.dataType)
    os << " weights=" << getName(kernel.weightType);
  if (kernel.stateType != kernel.dataType)
    os << " pool=" << getName(kernel.stateType);
  if (kernel.has(Operand::TapDelta) && kernel.deltaType != kernel.dataType)
    os << " deltas=" << getName(kernel.deltaType);
  if (kernel.isStacked)
    os << " stacked";
  for (AttrKind attr : allAttrKinds)
    if (kernel.get(attr) != getInfo(attr).defaultNumber)
      os << ' ' << getName(attr) << '=' << spell(attr, kernel.get(attr));
  for (Operand operand : allOperands) {
    MemoryOrder order = kernel.getOrder(operand);
    if (order == MemoryOrder::Absent || isFused(operand) ||
        (order == MemoryOrder::Packed && isRequired(kernel.kind, operand)))
      continue;
    os << ' ' << getName(operand);
    if (order != MemoryOrder::Packed)
      os << (order == MemoryOrder::Transposed ? "=transposed" : "=strided");
  }
  // An op knows only how many arrays its regions read.
  if (kernel.has(Operand::InputGate))
    os << " producer=1";
  if (int count =
          kernel.has(Operand::OutputGate) + kernel.has(Operand::Residual))
    os << " consumer=" << count;
  return key;
}

StringRef TuningFile::find(StringRef key) const {
  auto found = schedules.find(key);
  return found == schedules.end() ? StringRef() : found->second;
}

Error TuningFile::add(StringRef key, StringRef schedule) {
  schedules[key.str()] = schedule;
  if (path.empty())
    return createStringError("there is no cache folder to keep the winner in");
  std::error_code failure =
      sys::fs::create_directories(sys::path::parent_path(path),
                                  /*IgnoreExisting=*/true, sys::fs::owner_all);
  if (failure)
    return createFileError(path, failure);
  // One write at the end needs no lock against other tuners, and loses no line
  // of theirs or the user's. The last of those may lack its line break.
  raw_fd_ostream file(path, failure, sys::fs::OF_Append);
  if (!failure) {
    file.SetUnbuffered();
    file << ("\n" + key + " = " + schedule + "\n").str();
    file.close();
    failure = file.error();
    file.clear_error();
  }
  return failure ? createFileError(path, failure) : Error::success();
}

std::string TuningFile::summarize() const {
  std::string text;
  for (const auto &[key, schedule] : schedules)
    text.append(key).append(" = ").append(schedule).append("\n");
  return text;
}
