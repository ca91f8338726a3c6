//===- Plugin.cpp - ccv for a stock mlir-opt ------------------------------===//

#include "ccv/Conversion/OnnxToCCV/Passes.h"
#include "ccv/Pipelines/IREE.h"
#include "ccv/Pipelines/Registration.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

/// Either flag brings the passes, and both together bring them once.
static void registerPassesOnce() {
  [[maybe_unused]] static const bool registered = (ccv::registerPasses(), true);
}

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "ccv", CCV_VERSION,
          [](mlir::DialectRegistry *registry) {
            ccv::registerDialects(*registry);
            ccv::registerOpaqueOnnxDialect(*registry);
            ccv::registerOpaqueTorchDialects(*registry);
            ccv::registerOpaqueIREEDialects(*registry);
            registerPassesOnce();
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "ccv", CCV_VERSION, registerPassesOnce};
}
