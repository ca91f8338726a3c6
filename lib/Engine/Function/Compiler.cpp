//===- Compiler.cpp - Compile a whole function ----------------------------===//

#include "../HostModule.h"
#include "Steps.h"
#include "ccv/Conversion/CCVToLinalg/Passes.h"
#include "ccv/Conversion/LinalgToCCV/Passes.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Engine/FunctionCompiler.h"
#include "ccv/Kernel/CPU/ObjectEmitter.h"
#include "ccv/Kernel/CPU/Passes.h"
#include "ccv/Kernel/CPU/Target.h"
#include "ccv/Kernel/CUDA/Launch.h"
#include "ccv/Kernel/CUDA/Passes.h"
#include "ccv/Kernel/Passes.h"
#include "ccv/Pipelines/CPUPipelines.h"
#include "ccv/Program/Passes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/IR/Constants.h"
#include "llvm/Target/TargetMachine.h"

using namespace ccv;
using namespace mlir;
using llvm::Expected;

namespace {

/// A copy of a function's module, on its way to the LLVM dialect.
class Lowering {
public:
  Lowering(func::FuncOp function, const FunctionOptions &options)
      : options(options), name(function.getName()),
        module(function->getParentOfType<ModuleOp>().clone()) {
    DialectRegistry registry;
    registerChecks(registry);
    getContext()->appendDialectRegistry(registry);
    getContext()
        ->loadDialect<bufferization::BufferizationDialect, LLVM::LLVMDialect,
                      scf::SCFDialect, ub::UBDialect>();
    cpu.cpu = options.cpu.cpu;
    // addChecks does this, and more.
    cpu.checks = false;
    cpu.raise = false;
  }

  LogicalResult run(Stage stage, FunctionDescriptor &descriptor) {
    if (failed(isolate()))
      return failure();
    if (options.raise && failed(runPass(createConvertLinalgToCCVPass())))
      return failure();
    if (stage == Stage::CCV)
      return success();
    // The caller's tensors stay as they are, unless it says otherwise.
    StringRef writable = bufferization::BufferizationDialect::kWritableAttrName;
    func::FuncOp entry = getEntry();
    for (auto [index, type] : llvm::enumerate(entry.getArgumentTypes()))
      if (isa<TensorType>(type) && !entry.getArgAttr(index, writable))
        entry.setArgAttr(index, writable, BoolAttr::get(getContext(), false));
    SmallVector<DictionaryAttr> attributes;
    entry.getAllArgAttrs(attributes);
    if (failed(runPasses([&](OpPassManager &pm) { addTensorPasses(pm); })))
      return failure();
    entry.setAllArgAttrs(attributes);
    if (failed(addChecks(descriptor)))
      return failure();
    return options.cuda ? lowerForCUDA(stage) : lowerForCPU(stage);
  }

  ModuleOp get() const { return *module; }

private:
  MLIRContext *getContext() const { return get().getContext(); }
  func::FuncOp getEntry() const {
    return get().lookupSymbol<func::FuncOp>(name);
  }

  LogicalResult runPasses(function_ref<void(OpPassManager &)> addPasses,
                          ModuleOp other = nullptr) {
    ModuleOp root = other ? other : get();
    PassManager pm(getContext());
    pm.enableVerifier(false);
    // This fails in a program that has no --mlir- flags.
    std::ignore = applyPassManagerCLOptions(pm);
    addPasses(pm);
    return failure(failed(pm.run(root)) || failed(verify(root)));
  }

  LogicalResult runPass(std::unique_ptr<Pass> pass) {
    return runPasses([&](OpPassManager &pm) { pm.addPass(std::move(pass)); });
  }

  /// Leaves the function and what it uses, and refuses what it cannot reach.
  LogicalResult isolate() {
    for (auto symbol : get().getOps<SymbolOpInterface>())
      if (symbol->hasAttr(SymbolTable::getSymbolAttrName()))
        symbol.setPrivate();
    getEntry().setPublic();
    if (failed(runPass(createSymbolDCEPass())))
      return failure();
    if (options.cuda)
      dropGlobalMemorySpace();
    WalkResult result = get().walk([](Operation *op) -> WalkResult {
      if (auto function = dyn_cast<FunctionOpInterface>(op);
          function && function.isExternal())
        return emitError(op->getLoc(), "@")
               << function.getName()
               << " has no body, and ccv links no library";
      if (op->getName().getDialectNamespace() == "gpu")
        return op->emitOpError("is for the caller's own compiler to lower");
      return success();
    });
    return failure(result.wasInterrupted());
  }

  /// All that the function takes is on the GPU, whether its types say so or
  /// not.
  void dropGlobalMemorySpace() {
    AttrTypeReplacer replacer;
    replacer.addReplacement([](MemRefType type) -> MemRefType {
      if (!isGlobalMemorySpace(type.getMemorySpace()))
        return type;
      return MemRefType::Builder(type).setMemorySpace(nullptr);
    });
    replacer.recursivelyReplaceElementsIn(get(), /*replaceAttrs=*/true,
                                          /*replaceLocs=*/false,
                                          /*replaceTypes=*/true);
  }

  /// The pipelines start with these too, but the checks come in between.
  void addTensorPasses(OpPassManager &pm) {
    if (isTuned && options.fuse)
      pm.addPass(createFuseElementwisePass());
    if (isTuned)
      pm.addPass(createUnfuseSlowRegionsPass());
    pm.addPass(createPrepareGradientsPass());
    pm.addPass(createBufferizePass());
    if (isTuned && !options.cuda)
      pm.addPass(createPackConstantWeightsPass());
  }

  LogicalResult addChecks(FunctionDescriptor &descriptor) {
    func::FuncOp entry = getEntry();
    moveLargeBuffersToHeap(get());
    if (failed(runPass(createCheckArithmeticPass())))
      return failure();
    insertSizeChecks(entry);
    // On a GPU the kernels check the rules, since the host would have to wait.
    OwningOpRef<ModuleOp> dryRun =
        createDryRun(entry, findWrittenArguments(entry, descriptor),
                     /*canReadBuffers=*/!options.cuda);
    auto checkRules = [&](OpPassManager &pm) {
      if (options.cuda)
        return;
      pm.addPass(createShareKernelsPass());
      pm.addPass(createCheckRulesPass());
    };
    if (failed(runPasses(checkRules)) ||
        (dryRun && failed(runPasses(checkRules, *dryRun))))
      return failure();
    if (dryRun)
      prependDryRun(entry, *dryRun);
    return success();
  }

  LogicalResult lowerForCPU(Stage stage) {
    if (failed(runPasses([&](OpPassManager &pm) {
          pm.addPass(createCSEPass());
          pm.addPass(createCanonicalizerPass());
          if (isTuned)
            buildCPUTilingStage(pm, cpu);
          else
            pm.addPass(createConvertCCVToLinalgPass());
          if (isTuned && stage > Stage::Linalg)
            buildCPUVectorStage(pm, cpu);
        })))
      return failure();
    return stage > Stage::Linalg ? lowerHostCode() : success();
  }

  LogicalResult lowerForCUDA(Stage stage) {
    SetVector<StringAttr> assertions;
    get().walk([&](cf::AssertOp op) {
      if (op->getParentOfType<linalg::LinalgOp>())
        assertions.insert(op.getMsgAttr());
    });
    if (failed(runPasses([&](OpPassManager &pm) {
          pm.addPass(createCSEPass());
          pm.addPass(createCanonicalizerPass());
          addCUDAPasses(pm, *options.cuda, stage);
        })))
      return failure();
    if (stage < Stage::Object)
      return success();
    return failure(failed(lowerDeviceOps(get(), assertions.getArrayRef())) ||
                   failed(lowerHostCode()));
  }

  LogicalResult lowerHostCode() {
    checkRecursion(get());
    return runPasses([&](OpPassManager &pm) {
      pm.addPass(createLowerAssertionsPass({/*inFrame=*/true}));
      buildCPULLVMStage(pm, cpu);
    });
  }

  const FunctionOptions &options;
  bool isTuned = options.cpu.pipeline == Pipeline::Tuned;
  CPUPipelineOptions cpu;
  std::string name;
  OwningOpRef<ModuleOp> module;
};

} // namespace

static llvm::Error giveUp(func::FuncOp function) {
  return llvm::createStringError("cannot compile @" + function.getName());
}

/// Makes constants of the parameters that the types fix, which are most of
/// them. Else all stay live through the function, and LLVM takes long to spill
/// them.
static void foldKnownWords(llvm::Function &function,
                           ArrayRef<Parameter> arguments) {
  llvm::Argument *words = function.arg_begin();
  for (const Parameter &argument : arguments) {
    llvm::Argument *own = std::exchange(words, words + argument.countWords());
    if (argument.kind == Parameter::Kind::Scalar)
      continue;
    SmallVector<int64_t> known = {argument.offset};
    llvm::append_range(known, argument.shape);
    llvm::append_range(known, argument.strides);
    for (size_t dim = argument.strides.size(); dim < argument.shape.size();
         ++dim) {
      auto inner = ArrayRef(argument.shape).drop_front(dim + 1);
      known.push_back(ShapedType::isStaticShape(inner)
                          ? ShapedType::getNumElements(inner)
                          : ShapedType::kDynamic);
    }
    // The runtime gives one address for both of a memref's pointers.
    own[0].replaceAllUsesWith(&own[1]);
    for (auto [index, value] : llvm::enumerate(known))
      if (llvm::Argument &word = own[2 + index]; ShapedType::isStatic(value))
        word.replaceAllUsesWith(
            llvm::ConstantInt::getSigned(word.getType(), value));
  }
}

/// Hides all but the entry points, and has the runtime see each allocation.
static void seal(llvm::Module &module, ModuleOp source, StringRef name) {
  for (auto function : source.getOps<LLVM::LLVMFuncOp>())
    if (!function.isExternal() &&
        !function->hasAttr(CCVDialect::kernelAttrName))
      module.getFunction(function.getName())->addFnAttr(vectorizeAttrName);
  llvm::Function *entry = module.getFunction(name);
  for (llvm::GlobalObject &object : module.global_objects())
    if (!object.isDeclaration() && object.getName() != loadEntryName) {
      object.setLinkage(llvm::GlobalValue::InternalLinkage);
      object.setName("ccv." + object.getName());
    }
  for (auto [from, to] :
       {std::pair("malloc", "ccvAllocateV1"), std::pair("free", "ccvFreeV1")})
    if (llvm::Function *function = module.getFunction(from))
      function->replaceAllUsesWith(
          module.getOrInsertFunction(to, function->getFunctionType())
              .getCallee());
  addEntryPoint(*entry);
}

Expected<LoweredFunction> ccv::lowerFunction(func::FuncOp function,
                                             const FunctionOptions &options,
                                             llvm::LLVMContext &context) {
  LoweredFunction lowered;
  if (llvm::Error error =
          describeFunction(function).moveInto(lowered.descriptor))
    return error;
  Lowering lowering(function, options);
  if (succeeded(lowering.run(Stage::Object, lowered.descriptor)))
    lowered.module = translateModuleToLLVMIR(lowering.get(), context, "ccv");
  if (!lowered.module)
    return giveUp(function);
  // A function that calls itself may pass other offsets.
  if (llvm::Function *entry = lowered.module->getFunction(function.getName());
      entry->use_empty())
    foldKnownWords(*entry, lowered.descriptor.arguments);
  seal(*lowered.module, lowering.get(), function.getName());
  return lowered;
}

Expected<std::string> ccv::printFunction(func::FuncOp function,
                                         const FunctionOptions &options,
                                         Stage stage) {
  if (stage >= Stage::Assembly && !options.cuda) {
    llvm::LLVMContext context;
    Expected<LoweredFunction> lowered =
        lowerFunction(function, options, context);
    if (!lowered)
      return lowered.takeError();
    return emitMachineCode(
        *lowered->module,
        *cantFail(CPUTarget::get(options.cpu.cpu)).createTargetMachine(),
        llvm::CodeGenFileType::AssemblyFile);
  }

  Expected<FunctionDescriptor> descriptor = describeFunction(function);
  if (!descriptor)
    return descriptor.takeError();
  Lowering lowering(function, options);
  if (failed(lowering.run(stage, *descriptor)))
    return giveUp(function);
  std::string text;
  llvm::raw_string_ostream os(text);
  if (stage < Stage::Assembly)
    os << lowering.get() << '\n';
  for (auto binary : lowering.get().getOps<gpu::BinaryOp>())
    os << "// " << binary.getName() << '\n'
       << cast<gpu::ObjectAttr>(binary.getObjects()[0])
              .getObject()
              .getValue()
              .rtrim('\0');
  return text;
}
