//===- CommandLine.cpp - Reading flags, and reporting errors --------------===//

#include "CommandLine.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/Unicode.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;
using namespace llvm::opt;

Expected<InputArgList> ccv::splitArguments(const OptTable &table,
                                           ArrayRef<const char *> arguments) {
  unsigned missingIndex = 0;
  unsigned missingCount = 0;
  InputArgList list = table.ParseArgs(arguments, missingIndex, missingCount);
  if (missingCount > 0)
    return createStringError("%s needs a value", arguments[missingIndex]);
  for (const Arg *argument : list) {
    if (argument->getOption().getKind() != Option::UnknownClass)
      continue;
    std::string spelling = argument->getAsString(list);
    std::string nearest;
    return createStringError("unknown flag '" + spelling + "'; " +
                             (table.findNearest(spelling, nearest) <= 2
                                  ? "did you mean '" + nearest + "'?"
                                  : "see --help"));
  }
  return list;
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
