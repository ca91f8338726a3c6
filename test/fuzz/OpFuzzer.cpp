//===- OpFuzzer.cpp - Fuzz the ops' parser and verifier -------------------===//
//
// The input is the text of one op after its name, whose operands need no
// definitions. That spends the time in ccv's code, and not in upstream's.
//
//===----------------------------------------------------------------------===//

#include "ccv/Dialect/IR/CCVOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

/// Replaces the `%` before each `:` with an argument of the type that follows,
/// up to the `)`, and returns a function around the op.
static std::string wrapInFunction(StringRef text) {
  std::string arguments;
  std::string op;
  for (int count = 0; text.contains("%:"); ++count) {
    auto [before, after] = text.split("%:");
    op += llvm::formatv("{0}%a{1}:", before, count);
    arguments += llvm::formatv("{0}%a{1}:{2}", count > 0 ? "," : "", count,
                               after.split(')').first);
    text = after;
  }
  return "func.func @f(" + arguments + ") {\nccv." + op + text.str() +
         "\nreturn\n}";
}

// NOLINTNEXTLINE(readability-identifier-naming, misc-use-internal-linkage)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  // A context keeps every type that it has seen, so each serves only a while.
  static std::unique_ptr<MLIRContext> context;
  static int numRuns = 0;
  if (numRuns++ % 2000 == 0) {
    context = std::make_unique<MLIRContext>(MLIRContext::Threading::DISABLED);
    context->loadDialect<ccv::CCVDialect, func::FuncDialect>();
    context->getDiagEngine().registerHandler([](Diagnostic &) {});
  }

  OwningOpRef<ModuleOp> module =
      parseSourceString<ModuleOp>(wrapInFunction({data, size}), context.get());
  if (!module)
    return 0;
  // What verifies must print as something that parses.
  std::string printed;
  llvm::raw_string_ostream(printed) << *module;
  if (!parseSourceString<ModuleOp>(printed, context.get()))
    std::abort();
  return 0;
}
