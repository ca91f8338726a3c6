//===- AheadOfTime.cpp - Kernels for programs without LLVM ----------------===//

#include "ccv/Engine/AheadOfTime.h"
#include "HeaderComments.h"
#include "KernelName.h"
#include "ccv/Kernel/CPU/ObjectEmitter.h"
#include "ccv/Kernel/CPU/Target.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Target/TargetMachine.h"

using namespace ccv;
using namespace llvm;

namespace {

/// A function of the library, and the one of the runtime that it calls.
struct Stub {
  StringRef suffix, callee, parameters, comment;
};

/// A processor whose features the runtime can test for.
struct Baseline {
  StringRef name, processor;
  int64_t x86Level;
};

} // namespace

// In the parameters, {0} is the type of a call, and {1} that of what is loaded.
static constexpr Stub hostStubs[] = {
    {"", "ccvRunExecutable", "const {0} *call, CcvMessage message",
     "Checks the call and runs it. A call that is refused writes nothing."}};

static constexpr Stub deviceStubs[] = {
    {"_load", "ccvLoadExecutable", "{1} **loaded, CcvMessage message",
     "Loads the code into the CUDA context that is current."},
    {"", "ccvLaunchExecutable",
     "{1} *loaded, const {0} *call, CcvMessage message",
     "Checks the call and enqueues its work on its stream."},
    {"_check_status", "ccvCheckExecutable", "{1} *loaded, CcvMessage message",
     "Waits for the GPU, and reports and clears any R rule that was broken."},
    {"_unload", "ccvUnloadExecutable", "{1} *loaded, CcvMessage message",
     "Waits for the GPU, and frees the code."}};

static constexpr Baseline knownBaselines[] = {{"x86-64", "x86-64", 1},
                                              {"x86-64-v2", "x86-64-v2", 2},
                                              {"x86-64-v3", "x86-64-v3", 3},
                                              {"x86-64-v4", "x86-64-v4", 4},
                                              {"aarch64", "cortex-a72", 0}};

namespace {

/// What the runtime is given to serve a call on one level of CPU.
struct Build {
  int64_t x86Level;
  Constant *descriptor, *entry;
};

class LibraryBuilder {
public:
  /// `baselines` are in ascending order.
  LibraryBuilder(const LibraryOptions &options, ArrayRef<Baseline> baselines)
      : options(options), baselines(baselines), module("ccv", context) {}

  Error add(StringRef name, const Source &source) {
    if (Error error = checkKernelName(name))
      return error;
    hasFunctions |= !source.isKernel();
    SmallVector<Build> builds;
    CompileOptions compile = options.compile;
    for (const Baseline &baseline : baselines) {
      compile.cpu = baseline.processor;
      Expected<Lowered> lowered = lower(source.clone(), compile, context);
      if (!lowered)
        return lowered.takeError();
      if (builds.empty())
        declarations += describeCalls(name, lowered->descriptor);
      lowered->descriptor.x86Level = lowered->hostCode ? baseline.x86Level : 0;
      Expected<Constant *> entry = link(std::move(lowered->hostCode));
      if (!entry)
        return entry.takeError();
      builds.push_back(
          {baseline.x86Level, addBytes(lowered->descriptor.encode()), *entry});
    }
    for (const Stub &stub : compile.gpu ? ArrayRef(deviceStubs) : hostStubs) {
      if (Error error = addStub((name + stub.suffix).str(), stub, builds))
        return error;
      declare(name, stub, source.isKernel());
    }
    return Error::success();
  }

  Expected<Library> finish() {
    Expected<CPUTarget> target = CPUTarget::get(baselines.front().processor);
    if (!target)
      return target.takeError();
    Expected<std::string> object = emitMachineCode(
        module, *target->createTargetMachine(), CodeGenFileType::ObjectFile);
    if (!object)
      return object.takeError();
    // A kernel's neighbours may need the C library.
    if (Error error =
            hasFunctions ? Error::success() : checkSelfContained(*object))
      return error;
    return Library{std::move(*object), declarations, hasFunctions};
  }

private:
  /// Returns the entry point, which is null if `part` is.
  Expected<Constant *> link(std::unique_ptr<Module> part) {
    if (!part)
      return ConstantPointerNull::get(PointerType::getUnqual(context));
    // With a dot, no name can clash with a kernel's.
    for (Function &function : *part)
      if (function.hasLocalLinkage() && !function.getName().starts_with("ccv."))
        function.setName("ccv." + function.getName());
    if (llvm::Linker::linkModules(module, std::move(part)))
      return createStringError("LLVM cannot link the kernels");
    // This frees the name for the next part.
    Function *entry = module.getFunction(entryPointName);
    entry->setName("ccv.entry");
    entry->setLinkage(Function::InternalLinkage);
    return entry;
  }

  Constant *addBytes(StringRef bytes) {
    Constant *data = ConstantDataArray::getString(context, bytes);
    return new GlobalVariable(module, data->getType(), /*isConstant=*/true,
                              GlobalValue::PrivateLinkage, data, "ccv.bytes");
  }

  void declare(StringRef name, const Stub &stub, bool isKernel) {
    declarations += formatv(
        "/// {0}\nCcvStatus {1}{2}({3});\n\n", stub.comment, name, stub.suffix,
        formatv(/*Validate=*/false, stub.parameters.begin(),
                isKernel ? "CcvCall" : "CcvFunctionCall",
                isKernel ? "CcvLoadedKernel" : "CcvLoadedFunction"));
  }

  /// Defines `name(pointers...)` as `callee(descriptor, entry, pointers...)`,
  /// for the best build that the CPU runs, or else the first.
  Error addStub(const std::string &name, const Stub &kind,
                ArrayRef<Build> builds) {
    if (module.getNamedValue(name))
      return createStringError("two functions would be called " + name);
    IRBuilder<> b(context);
    auto getType = [&](size_t numPointers) {
      return FunctionType::get(b.getInt32Ty(),
                               SmallVector<Type *>(numPointers, b.getPtrTy()),
                               /*isVarArg=*/false);
    };
    Function *stub = Function::Create(getType(kind.parameters.count(',') + 1),
                                      Function::ExternalLinkage, name, module);
    // It runs before the processor is checked.
    if (baselines.front().x86Level > 0)
      stub->addFnAttr("target-cpu", "x86-64");
    b.SetInsertPoint(BasicBlock::Create(context, "", stub));
    SmallVector<Value *> arguments = {builds.front().descriptor,
                                      builds.front().entry};
    Value *level = builds.size() == 1 ? nullptr
                                      : b.CreateCall(module.getOrInsertFunction(
                                            "ccvGetX86Level", b.getInt64Ty()));
    for (const Build &build : builds.drop_front()) {
      Value *runs = b.CreateICmpSGE(level, b.getInt64(build.x86Level));
      arguments = {b.CreateSelect(runs, build.descriptor, arguments[0]),
                   b.CreateSelect(runs, build.entry, arguments[1])};
    }
    append_range(arguments, make_pointer_range(stub->args()));
    b.CreateRet(b.CreateCall(
        module.getOrInsertFunction(kind.callee, getType(arguments.size())),
        arguments));
    return Error::success();
  }

  const LibraryOptions &options;
  ArrayRef<Baseline> baselines;
  LLVMContext context;
  Module module;
  std::string declarations;
  bool hasFunctions = false;
};

} // namespace

static Expected<SmallVector<Baseline>>
findBaselines(ArrayRef<std::string> cpus) {
  auto names =
      map_range(knownBaselines, [](Baseline known) { return known.name; });
  for (const std::string &cpu : cpus)
    if (!is_contained(names, cpu))
      return createStringError("unknown CPU '" + cpu + "': expected one of " +
                               join(names, ", "));
  SmallVector<Baseline> found =
      filter_to_vector(knownBaselines, [&](Baseline known) {
        return is_contained(cpus, known.name);
      });
  if (found.size() > 1 && found.back().x86Level == 0)
    return createStringError("one library cannot hold x86-64 and aarch64");
  return found;
}

Expected<Library> ccv::compileAheadOfTime(ArrayRef<NamedSource> sources,
                                          const LibraryOptions &options) {
  Expected<SmallVector<Baseline>> baselines = findBaselines(options.cpus);
  if (!baselines)
    return baselines.takeError();
  LibraryBuilder builder(options, *baselines);
  for (const auto &[name, source] : sources)
    if (Error error = builder.add(name, source))
      return error;
  return builder.finish();
}
