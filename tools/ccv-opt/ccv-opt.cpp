//===- ccv-opt.cpp - mlir-opt with the ccv dialect ------------------------===//

#include "Support/Tools.h"
#include "ccv/Conversion/OnnxToCCV/Passes.h"
#include "ccv/Pipelines/Registration.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int ccvOptMain(int argc, char **argv) {
  mlir::registerAllPasses();
  ccv::registerPasses();

  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  ccv::registerDialects(registry);
  ccv::registerOpaqueOnnxDialect(registry);
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "ccv optimizer driver\n", registry));
}
