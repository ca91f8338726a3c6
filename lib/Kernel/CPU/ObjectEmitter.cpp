//===- ObjectEmitter.cpp - From LLVM IR to machine code -------------------===//

#include "ccv/Kernel/CPU/ObjectEmitter.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

/// The code is already vectorized and unrolled, so it needs only cleaning up.
/// -O2 takes several times as long, and turns copy loops into calls.
static constexpr StringLiteral cleanUpPipeline =
    "always-inline,function(sroa,early-cse,instcombine<no-verify-fixpoint>,"
    "simplifycfg,sroa,early-cse<memssa>,loop-mssa(loop-rotate,licm),"
    "instcombine<no-verify-fixpoint>,simplifycfg)";

/// For the neighbours that stay loops. Their innermost may be a state's few
/// samples, and the loop around that vectorizes only once those are unrolled.
static constexpr StringLiteral vectorizePipeline =
    "loop(indvars,loop-deletion,loop-unroll-full),inject-tli-mappings,loop-"
    "vectorize,"
    "instcombine<no-verify-fixpoint>,simplifycfg";

static Error optimize(Module &module, TargetMachine &machine) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager callGraph;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);

  ModulePassManager passes;
  if (Error error = builder.parsePassPipeline(passes, cleanUpPipeline))
    return error;
  passes.run(module, modules);

  FunctionPassManager vectorizer;
  if (Error error = builder.parsePassPipeline(vectorizer, vectorizePipeline))
    return error;
  for (Function &function : module)
    if (function.hasFnAttribute(ccv::vectorizeAttrName))
      vectorizer.run(function, functions);
  return Error::success();
}

namespace {

/// Hears from the back end of a function that is over its "warn-stack-size".
struct FrameWatcher : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &info) override {
    if (info.getKind() != DK_StackSize)
      return false;
    bytes = cast<DiagnosticInfoResourceLimit>(info).getResourceSize();
    return true;
  }

  uint64_t bytes = 0;
};

} // namespace

Expected<std::string> ccv::emitMachineCode(Module &module,
                                           TargetMachine &machine,
                                           CodeGenFileType fileType,
                                           unsigned maxFrameBytes) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());

  if (Error error = optimize(module, machine))
    return error;

  SmallString<0> code;
  raw_svector_ostream stream(code);
  legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, fileType))
    return createStringError("LLVM cannot emit this kind of file for " +
                             machine.getTargetTriple().str());
  if (maxFrameBytes != 0)
    for (Function &function : module)
      function.addFnAttr("warn-stack-size", std::to_string(maxFrameBytes));
  auto watcher = std::make_unique<FrameWatcher>();
  const uint64_t &excessiveBytes = watcher->bytes;
  module.getContext().setDiagnosticHandler(std::move(watcher));
  passes.run(module);
  if (excessiveBytes != 0)
    return createStringError("a kernel would take " + Twine(excessiveBytes) +
                             " bytes of stack");
  return std::string(code);
}

/// Catches the library calls that only the back end introduces.
Error ccv::checkSelfContained(StringRef object) {
  auto file = object::ObjectFile::createObjectFile({object, "kernel"});
  if (!file)
    return file.takeError();
  for (const object::SymbolRef &symbol : (*file)->symbols()) {
    StringRef name = cantFail(symbol.getName());
    if ((cantFail(symbol.getFlags()) & object::SymbolRef::SF_Undefined) &&
        !name.ltrim('_').starts_with("ccv"))
      return createStringError(
          "a tuned kernel would call " + name +
          (name.ends_with("fmaf")
               ? ", since its schedule has `fma` and the CPU does not"
               : ""));
  }
  return Error::success();
}
