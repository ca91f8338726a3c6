//===- AheadOfTime.cpp - Kernels for programs without LLVM ----------------===//

#include "ccv/Engine/AheadOfTime.h"
#include "HeaderComments.h"
#include "HostModule.h"
#include "KernelName.h"
#include "ccv/Engine/FunctionCompiler.h"
#include "ccv/Kernel/CPU/ObjectEmitter.h"
#include "ccv/Kernel/CPU/Target.h"
#include "ccv/Runtime/Descriptor.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Target/TargetMachine.h"

using namespace ccv;
using namespace llvm;

namespace {

/// A function of the library, and the one of the runtime that it calls.
struct EntryPoint {
  StringRef suffix, callee, parameters, comment;
};

/// A processor whose features the runtime can test for.
struct Baseline {
  StringRef name, processor;
  int64_t x86Level;
};

} // namespace

static constexpr EntryPoint hostEntryPoints[] = {
    {"", "ccvRunHostKernelV2", "const CcvCall *call, CcvMessage message",
     "Checks the call and runs it. After a failure nothing is written."}};

static constexpr EntryPoint deviceEntryPoints[] = {
    {"_load", "ccvLoadDeviceKernelV3",
     "CcvLoadedKernel **kernel, CcvMessage message",
     "Loads the kernel into the CUDA context that is current."},
    {"", "ccvLaunchDeviceKernelV1",
     "CcvLoadedKernel *kernel, const CcvCall *call, CcvMessage message",
     "Checks the call and enqueues it on its stream. A graph can capture it."},
    {"_check_status", "ccvCheckDeviceKernelV1",
     "CcvLoadedKernel *kernel, CcvMessage message",
     "Waits for the GPU, and reports and clears any R rule that was broken."},
    {"_unload", "ccvUnloadDeviceKernelV1",
     "CcvLoadedKernel *kernel, CcvMessage message",
     "Waits for the GPU, and frees the kernel."}};

static constexpr EntryPoint hostFunctionEntryPoints[] = {
    {"", "ccvRunHostFunctionV1",
     "const CcvFunctionCall *call, CcvMessage message",
     "Checks the call and runs it. After a failure there are no results."}};

static constexpr EntryPoint deviceFunctionEntryPoints[] = {
    {"_load", "ccvLoadDeviceFunctionV1",
     "CcvLoadedFunction **function, CcvMessage message",
     "Loads the kernels and constants into the CUDA context that is current."},
    {"", "ccvLaunchDeviceFunctionV1",
     "CcvLoadedFunction *function, const CcvFunctionCall *call, CcvMessage "
     "message",
     "Checks the call and enqueues all its work on its stream."},
    {"_check_status", "ccvCheckDeviceFunctionV1",
     "CcvLoadedFunction *function, CcvMessage message",
     "Waits for the GPU, and reports and clears any R rule that was broken."},
    {"_unload", "ccvUnloadDeviceFunctionV1",
     "CcvLoadedFunction *function, CcvMessage message",
     "Waits for the GPU, and frees the kernels and constants."}};

static constexpr Baseline knownBaselines[] = {{"x86-64", "x86-64", 1},
                                              {"x86-64-v2", "x86-64-v2", 2},
                                              {"x86-64-v3", "x86-64-v3", 3},
                                              {"x86-64-v4", "x86-64-v4", 4},
                                              {"aarch64", "cortex-a72", 0}};

namespace {

/// What the runtime is given to serve a call on one level of CPU.
struct Variant {
  int64_t x86Level;
  Constant *descriptor, *code;
  /// In place of `code`, for the entry point that loads.
  Constant *loader = code;
};

class LibraryBuilder {
public:
  /// `baselines` are in ascending order.
  LibraryBuilder(const LibraryOptions &options, ArrayRef<Baseline> baselines)
      : options(options), baselines(baselines), module("ccv", context) {}

  Error add(const NamedKernel &kernel) {
    if (Error error = checkKernelName(kernel.name))
      return error;
    declarations +=
        describeCalls(kernel.name, kernel.module.getSpecialization());
    SmallVector<Variant> variants;
    for (const Baseline &baseline : baselines) {
      KernelDescriptor descriptor{kernel.module.getSpecialization()};
      Expected<Constant *> code =
          options.cuda
              ? addDeviceCode(kernel.module.clone(), descriptor)
              : addHostCode(kernel.module.clone(), baseline, descriptor);
      if (!code)
        return code.takeError();
      variants.push_back(
          {baseline.x86Level, addWords(descriptor.encode()), *code});
    }
    return addStubs(kernel.name,
                    options.cuda ? ArrayRef(deviceEntryPoints)
                                 : ArrayRef(hostEntryPoints),
                    variants);
  }

  Error add(mlir::func::FuncOp function) {
    if (Error error = checkKernelName(function.getName()))
      return error;
    hasFunctions = true;
    SmallVector<Variant> variants;
    for (const Baseline &baseline : baselines) {
      Expected<LoweredFunction> lowered = lowerFunction(
          function, {{Pipeline::Tuned, baseline.processor.str()}, options.cuda},
          context);
      if (!lowered)
        return lowered.takeError();
      if (variants.empty())
        declarations += describeCalls(function.getName(), lowered->descriptor);
      if (Error error = link(std::move(lowered->module)))
        return error;
      lowered->descriptor.x86Level = baseline.x86Level;
      variants.push_back(
          {baseline.x86Level, addWords(lowered->descriptor.encode()),
           hide(hostEntryName), options.cuda ? hide(loadEntryName) : nullptr});
    }
    return addStubs(function.getName(),
                    options.cuda ? ArrayRef(deviceFunctionEntryPoints)
                                 : ArrayRef(hostFunctionEntryPoints),
                    variants);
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
  Error link(std::unique_ptr<Module> part) {
    // With a dot, no name can clash with a kernel's.
    for (Function &function : *part)
      if (function.hasLocalLinkage() && !function.getName().starts_with("ccv."))
        function.setName("ccv." + function.getName());
    if (Linker::linkModules(module, std::move(part)))
      return createStringError("LLVM cannot link the kernels");
    return Error::success();
  }

  /// Frees the name for the next part.
  Function *hide(StringRef name) {
    Function *code = module.getFunction(name);
    code->setName("ccv.entry");
    code->setLinkage(Function::InternalLinkage);
    return code;
  }

  Expected<Constant *> addHostCode(KernelModule kernel,
                                   const Baseline &baseline,
                                   KernelDescriptor &descriptor) {
    descriptor.x86Level = baseline.x86Level;
    Expected<std::unique_ptr<Module>> part =
        createHostModule(std::move(kernel),
                         {Pipeline::Tuned, baseline.processor.str()}, context);
    if (!part)
      return part.takeError();
    if (Error error = link(std::move(*part)))
      return error;
    return hide(hostEntryName);
  }

  Expected<Constant *> addDeviceCode(KernelModule kernel,
                                     KernelDescriptor &descriptor) {
    Expected<KernelImage> image =
        compileForCUDA(std::move(kernel), *options.cuda);
    if (!image)
      return image.takeError();
    descriptor.geometry = image->geometry;
    return addData(ConstantDataArray::getString(context, image->code));
  }

  Constant *addData(Constant *data) {
    auto *global =
        new GlobalVariable(module, data->getType(), /*isConstant=*/true,
                           GlobalValue::PrivateLinkage, data, "ccv.bytes");
    global->setAlignment(Align(64));
    return global;
  }

  Constant *addWords(ArrayRef<int64_t> words) {
    return addData(ConstantDataArray::get(context, words));
  }

  Error addStubs(StringRef name, ArrayRef<EntryPoint> entries,
                 ArrayRef<Variant> variants) {
    for (const EntryPoint &entry : entries)
      if (Error error = addStub((name + entry.suffix).str(), entry, variants))
        return error;
    return Error::success();
  }

  /// Defines `name(pointers...)` as `callee(descriptor, code, pointers...)`,
  /// for the best variant that the CPU runs, or else the first.
  Error addStub(const std::string &name, const EntryPoint &entry,
                ArrayRef<Variant> variants) {
    if (module.getNamedValue(name))
      return createStringError("two functions would be called " + name);
    IRBuilder<> b(context);
    auto getType = [&](size_t numPointers) {
      return FunctionType::get(b.getInt32Ty(),
                               SmallVector<Type *>(numPointers, b.getPtrTy()),
                               /*isVarArg=*/false);
    };
    Function *stub = Function::Create(getType(entry.parameters.count(',') + 1),
                                      Function::ExternalLinkage, name, module);
    // It runs before the processor is checked.
    if (baselines.front().x86Level > 0)
      stub->addFnAttr("target-cpu", "x86-64");
    b.SetInsertPoint(BasicBlock::Create(context, "", stub));
    const Variant &first = variants.front();
    SmallVector<Value *> arguments = {
        first.descriptor, entry.suffix == "_load" ? first.loader : first.code};
    Value *level = variants.size() == 1
                       ? nullptr
                       : b.CreateCall(module.getOrInsertFunction(
                             "ccvGetX86LevelV1", b.getInt64Ty()));
    for (const Variant &variant : variants.drop_front()) {
      Value *runs = b.CreateICmpSGE(level, b.getInt64(variant.x86Level));
      arguments = {b.CreateSelect(runs, variant.descriptor, arguments[0]),
                   b.CreateSelect(runs, variant.code, arguments[1])};
    }
    append_range(arguments, make_pointer_range(stub->args()));
    b.CreateRet(b.CreateCall(
        module.getOrInsertFunction(entry.callee, getType(arguments.size())),
        arguments));
    declarations += formatv("/// {0}\nCcvStatus {1}({2});\n\n", entry.comment,
                            name, entry.parameters);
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

Expected<Library> ccv::compileAheadOfTime(const LibraryContents &contents,
                                          const LibraryOptions &options) {
  Expected<SmallVector<Baseline>> baselines = findBaselines(options.cpus);
  if (!baselines)
    return baselines.takeError();
  LibraryBuilder builder(options, *baselines);
  for (const NamedKernel &kernel : contents.kernels)
    if (Error error = builder.add(kernel))
      return error;
  for (mlir::func::FuncOp function : contents.functions)
    if (Error error = builder.add(function))
      return error;
  return builder.finish();
}
