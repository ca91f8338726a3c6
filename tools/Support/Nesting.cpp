//===- Nesting.cpp - Input that would overflow the stack ------------------===//

#include "Nesting.h"

#include "mlir/Bytecode/BytecodeReader.h"

#include <sys/resource.h>

using namespace llvm;

static constexpr size_t maxDepth = 256;

/// Returns the text from the first bracket that is too deep on, or nothing.
static StringRef findTooDeep(StringRef text) {
  constexpr StringLiteral opening = "([{<", closing = ")]}>";
  SmallVector<char> expected;
  while (!text.empty()) {
    if (text.consume_front("//")) {
      text = text.drop_until(
          [](char next) { return next == '\n' || next == '\r'; });
    } else if (text.consume_front("\"")) {
      while (!text.empty() && !text.consume_front("\""))
        text = text.substr(text.front() == '\\' ? 2 : 1);
    } else if (!text.consume_front("->") && !text.consume_front("<=")) {
      if (size_t kind = opening.find(text.front()); kind != StringRef::npos)
        expected.push_back(closing[kind]);
      else if (!expected.empty() && text.front() == expected.back())
        expected.pop_back();
      if (expected.size() > maxDepth)
        break;
      text = text.drop_front();
    }
  }
  return text;
}

static void letStackGrow() {
  // Linux keeps at least 128 MiB free below the stack.
  constexpr rlim_t wanted = 120 << 20;
  rlimit limit = {};
  getrlimit(RLIMIT_STACK, &limit);
  limit.rlim_cur = std::clamp(wanted, limit.rlim_cur, limit.rlim_max);
  setrlimit(RLIMIT_STACK, &limit);
}

Expected<std::unique_ptr<MemoryBuffer>> ccv::readMLIR(StringRef path) {
  letStackGrow();
  ErrorOr<std::unique_ptr<MemoryBuffer>> file =
      MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return createFileError(path, file.getError());
  StringRef text = (*file)->getBuffer();
  StringRef rest = mlir::isBytecode(**file) ? "" : findTooDeep(text);
  if (rest.empty())
    return std::move(*file);
  return createFileError(
      path, text.drop_back(rest.size()).count('\n') + 1,
      createStringError("brackets are nested more than %zu deep", maxDepth));
}
