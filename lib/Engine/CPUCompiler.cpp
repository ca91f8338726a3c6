//===- CPUCompiler.cpp - Compile a kernel for a CPU -----------------------===//

#include "ccv/Engine/CPUCompiler.h"

#include "HostModule.h"
#include "ccv/Conversion/CCVToLinalg/Passes.h"
#include "ccv/Engine/KernelModule.h"
#include "ccv/Kernel/CPU/ObjectEmitter.h"
#include "ccv/Kernel/CPU/Target.h"
#include "ccv/Pipelines/CPUPipelines.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

using namespace ccv;
using namespace llvm;

static void addPasses(mlir::OpPassManager &pm, const CPUOptions &options,
                      Stage stage) {
  CPUPipelineOptions pipeline;
  pipeline.cpu = options.cpu;
  // The runtime checks each call.
  pipeline.checks = false;
  pipeline.raise = false;
  bool isTuned = options.pipeline == Pipeline::Tuned;
  if (stage == Stage::CCV)
    return;
  if (isTuned)
    buildCPUTilingStage(pm, pipeline);
  else
    pm.addPass(createConvertCCVToLinalgPass());
  if (stage == Stage::Linalg)
    return;
  if (isTuned)
    buildCPUVectorStage(pm, pipeline);
  buildCPULLVMStage(pm, pipeline);
}

/// Returns the address of word `index`. LLVM takes more than quadratic time to
/// schedule the accesses between two calls, so an empty call splits each few
/// hundred.
static Value *addressWord(IRBuilder<> &b, Value *words, uint64_t index) {
  constexpr uint64_t wordsBetweenCalls = 256;
  if (index > 0 && index % wordsBetweenCalls == 0) {
    Function *empty =
        Function::Create(FunctionType::get(b.getVoidTy(), /*isVarArg=*/false),
                         Function::InternalLinkage, "ccv.empty",
                         b.GetInsertBlock()->getModule());
    IRBuilder<>(BasicBlock::Create(b.getContext(), "", empty)).CreateRetVoid();
    b.CreateCall(empty);
  }
  return b.CreateConstGEP1_64(b.getInt64Ty(), words, index);
}

/// Stores each scalar of `value` in a word, from number `count` on.
static void storeWords(IRBuilder<> &b, Value *value, Value *words,
                       uint64_t &count) {
  Type *type = value->getType();
  if (!type->isAggregateType()) {
    b.CreateStore(value, addressWord(b, words, count++));
    return;
  }
  for (unsigned field :
       seq<unsigned>(type->isArrayTy() ? type->getArrayNumElements()
                                       : type->getStructNumElements()))
    storeWords(b, b.CreateExtractValue(value, field), words, count);
}

void ccv::addEntryPoint(Function &function) {
  IRBuilder<> b(function.getContext());
  bool hasResults = !function.getReturnType()->isVoidTy();
  Function *entry = Function::Create(
      FunctionType::get(b.getVoidTy(),
                        SmallVector<Type *>(hasResults ? 2 : 1, b.getPtrTy()),
                        /*isVarArg=*/false),
      Function::ExternalLinkage, hostEntryName, function.getParent());
  entry->addFnAttrs(
      AttrBuilder(b.getContext(), function.getAttributes().getFnAttrs()));
  function.setLinkage(Function::InternalLinkage);
  function.addFnAttr(Attribute::AlwaysInline);

  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", entry));
  SmallVector<Value *> arguments;
  for (Argument &parameter : function.args())
    arguments.push_back(
        b.CreateLoad(parameter.getType(),
                     addressWord(b, entry->getArg(0), parameter.getArgNo())));
  Value *results = b.CreateCall(&function, arguments);
  if (uint64_t count = 0; hasResults)
    storeWords(b, results, entry->getArg(1), count);
  b.CreateRetVoid();
}

static Error lower(KernelModule &kernel, const CPUOptions &options,
                   Stage stage) {
  if (Error error = kernel.setSchedule(options.schedule))
    return error;
  return kernel.run(
      [&](mlir::OpPassManager &pm) { addPasses(pm, options, stage); });
}

Expected<std::unique_ptr<Module>>
ccv::createHostModule(KernelModule kernel, const CPUOptions &options,
                      LLVMContext &context) {
  if (Error error = lower(kernel, options, Stage::LLVM))
    return error;
  std::unique_ptr<Module> module;
  if (Error error = kernel.attempt([&] {
        module = mlir::translateModuleToLLVMIR(kernel.get(), context, "ccv");
        return success(module != nullptr);
      }))
    return error;
  addEntryPoint(*module->getFunction(KernelModule::functionName));
  return module;
}

Expected<std::string> ccv::compileForCPU(KernelModule kernel,
                                         const CPUOptions &options,
                                         Stage stage) {
  Expected<CPUTarget> target = CPUTarget::get(options.cpu);
  if (!target)
    return target.takeError();
  if (stage <= Stage::LLVM) {
    if (Error error = lower(kernel, options, stage))
      return error;
    return kernel.print();
  }

  LLVMContext context;
  Expected<std::unique_ptr<Module>> module =
      createHostModule(std::move(kernel), options, context);
  if (!module)
    return module.takeError();
  Expected<std::string> code =
      emitMachineCode(**module, *target->createTargetMachine(),
                      stage == Stage::Object ? CodeGenFileType::ObjectFile
                                             : CodeGenFileType::AssemblyFile,
                      options.maxFrameBytes);
  if (code && stage == Stage::Object && options.pipeline == Pipeline::Tuned)
    if (Error error = checkSelfContained(*code))
      return error;
  return code;
}
