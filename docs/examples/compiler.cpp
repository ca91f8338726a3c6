// usage: compiler FILE.mlir LIBRARY...
// Compiles a module that has ONNX's causal convolutions, and runs its @main.

#include "ccv/Conversion/OnnxToCCV/Passes.h"
#include "ccv/Pipelines/CPUPipelines.h"
#include "ccv/Pipelines/Registration.h"

#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/TargetSelect.h"

int main(int argc, char **argv) {
  if (argc < 2)
    return 2;
  mlir::DialectRegistry registry;
  ccv::registerDialects(registry);
  ccv::registerOpaqueOnnxDialect(registry);
  mlir::MLIRContext context(registry);
  context.loadAllAvailableDialects();

  mlir::PassManager passes(&context);
  passes.addPass(ccv::createConvertOnnxToCCVPass());
  ccv::buildCPUPipeline(passes, ccv::CPUPipelineOptions());
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(argv[1], &context);
  if (!module || failed(passes.run(*module)))
    return 1;

  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::SmallVector<llvm::StringRef> libraries(argv + 2, argv + argc);
  mlir::ExecutionEngineOptions options;
  options.sharedLibPaths = libraries;
  llvm::ExitOnError orExit("compiler: ");
  orExit(orExit(mlir::ExecutionEngine::create(*module, options))
             ->invokePacked("main"));
}
