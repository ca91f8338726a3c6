//===- ccv-opt.cpp - mlir-opt with the ccv dialect ------------------------===//

#include "CheckFiles.h"
#include "Support/CommandLine.h"
#include "Support/Draft.h"
#include "Support/Files.h"
#include "Support/Nesting.h"
#include "Support/Tools.h"
#include "ccv/Conversion/OnnxToCCV/Passes.h"
#include "ccv/Pipelines/IREE.h"
#include "ccv/Pipelines/Registration.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"

using namespace llvm;

/// Returns whether the passes succeeded. Upstream's driver would truncate the
/// output first, and remove it after a failure.
static Expected<bool> optimize(StringRef input, StringRef output,
                               mlir::DialectRegistry &registry,
                               const mlir::MlirOptMainConfig &config) {
  std::unique_ptr<MemoryBuffer> source;
  if (Error error = ccv::readMLIR(input).moveInto(source))
    return error;
  std::string result;
  raw_string_ostream os(result);
  bool passed =
      succeeded(mlir::MlirOptMain(os, std::move(source), registry, config));
  if (output == "-" ||
      (sys::fs::exists(output) && !sys::fs::is_regular_file(output))) {
    if (Error error = ccv::writeFile(output, result))
      return error;
  } else if (passed) {
    ccv::Draft draft(output);
    if (Error error = draft.write({result}))
      return error;
    if (Error error = draft.publish())
      return error;
  }
  return passed;
}

int ccvOptMain(int argc, char **argv) {
  mlir::registerAllPasses();
  ccv::registerPasses();

  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  ccv::registerDialects(registry);
  ccv::registerOpaqueOnnxDialect(registry);
  ccv::registerOpaqueTorchDialects(registry);
  ccv::registerOpaqueIREEDialects(registry);
  auto [input, output] = mlir::registerAndParseCLIOptions(
      argc, argv, "ccv optimizer driver\n", registry);
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return mlir::asMainReturnCode(
        mlir::MlirOptMain(argc, argv, input, output, registry));

  InitLLVM llvm(argc, argv);
  bool passed = false;
  Error error = ccv::checkFiles(ArrayRef(argv, argc), input);
  if (!error)
    error = optimize(input, output, registry, config).moveInto(passed);
  if (error)
    ccv::printError("ccv-opt", std::move(error));
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
