//===- Prepare.cpp - A function, as far as checked buffers ----------------===//

#include "Steps.h"
#include "ccv/Kernel/CUDA/Launch.h"
#include "ccv/Program/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace ccv;
using namespace mlir;

void ccv::dropGlobalMemorySpace(ModuleOp module) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](MemRefType type) -> MemRefType {
    if (!isGlobalMemorySpace(type.getMemorySpace()))
      return type;
    return MemRefType::Builder(type).setMemorySpace(nullptr);
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

/// The caller's tensors stay as they are, unless it says otherwise.
static LogicalResult
bufferize(Source &source, function_ref<void(OpPassManager &)> addTensorStage) {
  StringRef writable = bufferization::BufferizationDialect::kWritableAttrName;
  func::FuncOp entry = source.getEntry();
  for (auto [index, type] : llvm::enumerate(entry.getArgumentTypes()))
    if (isa<TensorType>(type) && !entry.getArgAttr(index, writable))
      entry.setArgAttr(index, writable,
                       BoolAttr::get(entry.getContext(), false));
  SmallVector<DictionaryAttr> attributes;
  entry.getAllArgAttrs(attributes);
  if (failed(runPasses(source.get(), addTensorStage)))
    return failure();
  entry.setAllArgAttrs(attributes);
  return success();
}

static LogicalResult addChecks(Source &source) {
  ModuleOp module = source.get();
  func::FuncOp entry = source.getEntry();
  moveLargeBuffersToHeap(module);
  if (failed(runPasses(module, [](OpPassManager &pm) {
        pm.addPass(createCheckArithmeticPass());
      })))
    return failure();
  insertSizeChecks(entry);
  // On a GPU the kernels check the rules, since the host would have to wait.
  bool checksRules = !source.descriptor.isForGPU;
  OwningOpRef<ModuleOp> dryRun = createDryRun(
      entry, findWrittenArguments(entry, source.descriptor.signature),
      /*canReadBuffers=*/checksRules);
  for (ModuleOp each : {module, *dryRun})
    if (each && checksRules && failed(runPasses(each, [](OpPassManager &pm) {
          pm.addPass(createShareKernelsPass());
          pm.addPass(createCheckRulesPass());
        })))
      return failure();
  if (dryRun)
    prependDryRun(entry, *dryRun);
  return runPasses(module, [](OpPassManager &pm) {
    pm.addPass(createCSEPass());
    pm.addPass(createCanonicalizerPass());
  });
}

LogicalResult
ccv::prepareFunction(Source &source,
                     function_ref<void(OpPassManager &)> addTensorStage) {
  MLIRContext *context = source.get().getContext();
  DialectRegistry registry;
  registerChecks(registry);
  context->appendDialectRegistry(registry);
  context->loadDialect<bufferization::BufferizationDialect, LLVM::LLVMDialect,
                       scf::SCFDialect, ub::UBDialect>();
  return failure(failed(bufferize(source, addTensorStage)) ||
                 failed(addChecks(source)));
}
