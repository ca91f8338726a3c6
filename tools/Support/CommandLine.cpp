//===- CommandLine.cpp - Reading flags, and reporting errors --------------===//

#include "CommandLine.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/StringSaver.h"
#include "llvm/Support/Unicode.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;
using namespace llvm::opt;

/// Returns the name of a flag that is not in the table, with its `=` if it has
/// one, and else nothing.
static StringRef getUnknownName(const Arg &argument) {
  if (argument.getOption().getKind() != Option::UnknownClass)
    return "";
  StringRef text = argument.getValue();
  return text.drop_front(text.starts_with("--") ? 2 : 1)
      .drop_back(text.split('=').second.size());
}

static std::string suggest(const OptTable &table,
                           ArrayRef<std::string> switches, const Arg &unknown) {
  std::string nearest;
  unsigned distance = table.findNearest(unknown.getValue(), nearest);
  for (const std::string &name : switches)
    if (unsigned edits = getUnknownName(unknown).edit_distance(name);
        edits < distance) {
      distance = edits;
      nearest = "--" + name;
    }
  return distance <= 2 ? "did you mean '" + nearest + "'?" : "see --help";
}

Expected<InputArgList> ccv::splitArguments(const OptTable &table,
                                           ArrayRef<const char *> arguments,
                                           ArrayRef<std::string> switches) {
  // The table would take a separate value of one of `switches` for an input.
  static BumpPtrAllocator storage;
  SmallVector<const char *> joined;
  while (!arguments.empty()) {
    StringRef text = arguments.consume_front();
    joined.push_back(text.begin());
    if (!text.starts_with("-") ||
        !is_contained(switches, text.ltrim('-').str() + '='))
      continue;
    if (arguments.empty())
      return createStringError(text + " needs a value");
    joined.back() = StringSaver(storage)
                        .save(text + "=" + arguments.consume_front())
                        .begin();
  }

  unsigned missingIndex = 0;
  unsigned missingCount = 0;
  InputArgList list = table.ParseArgs(joined, missingIndex, missingCount);
  if (missingCount > 0)
    return createStringError("%s needs a value", joined[missingIndex]);
  for (const Arg *argument : list)
    if (argument->getOption().getKind() == Option::UnknownClass &&
        !is_contained(switches, getUnknownName(*argument)))
      return createStringError("unknown flag '" + argument->getAsString(list) +
                               "'; " + suggest(table, switches, *argument));
  return list;
}

SmallVector<StringRef> ccv::findSwitches(const InputArgList &list,
                                         StringRef name) {
  SmallVector<StringRef> found;
  for (const Arg *argument : list)
    if (getUnknownName(*argument) == name)
      found.push_back(argument->getValue());
  return found;
}

Error ccv::refuseValue(const Arg &flag, const Twine &expected) {
  return createStringError(flag.getSpelling().rtrim('=') + ": expected " +
                           expected + ", found '" + flag.getValue() + "'");
}

Error ccv::readInteger(const Arg *flag, int64_t min, int64_t max,
                       int64_t &result) {
  if (flag && (!to_integer(flag->getValue(), result, 10) || result < min ||
               result > max))
    return refuseValue(*flag, Twine(min) + " to " + Twine(max));
  return Error::success();
}

std::string ccv::makePrintable(StringRef text) {
  std::string printable;
  raw_string_ostream os(printable);
  while (!text.empty()) {
    const UTF8 *next = text.bytes_begin();
    UTF32 character = 0;
    bool isValid = convertUTF8Sequence(&next, text.bytes_end(), &character,
                                       strictConversion) == conversionOK;
    size_t length = isValid ? next - text.bytes_begin() : 1;
    if (!isValid)
      os << format("\\x%02x", *text.bytes_begin());
    else if (!sys::unicode::isPrintable(static_cast<int>(character)))
      os << format("\\u%04x", character);
    else
      os << text.take_front(length);
    text = text.drop_front(length);
  }
  return printable;
}

Error ccv::finishOutput() {
  outs().flush();
  std::error_code error = outs().error();
  outs().clear_error();
  if (error)
    return createStringError("cannot write the output: " + error.message());
  return Error::success();
}

void ccv::printError(StringRef tool, Error error) {
  WithColor::error(errs(), tool)
      << makePrintable(toString(std::move(error))) << '\n';
}
