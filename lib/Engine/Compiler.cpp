//===- Compiler.cpp - From a source to an executable ----------------------===//

#include "ccv/Engine/Compiler.h"

#include "EntryPoint.h"
#include "Function/Steps.h"
#include "ccv/Conversion/CCVToLinalg/Passes.h"
#include "ccv/Conversion/LinalgToCCV/Passes.h"
#include "ccv/Engine/Linker.h"
#include "ccv/Kernel/CPU/ObjectEmitter.h"
#include "ccv/Kernel/CUDA/Passes.h"
#include "ccv/Kernel/CUDA/Schedule.h"
#include "ccv/Kernel/Passes.h"
#include "ccv/Pipelines/CPUPipelines.h"
#include "ccv/Pipelines/CUDAPipelines.h"
#include "ccv/Program/Passes.h"
#include "ccv/Support/Errors.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/ScopedPrinter.h"
#include "llvm/Target/TargetMachine.h"

using namespace ccv;
using namespace mlir;
using llvm::Error;
using llvm::Expected;

Expected<Stage> ccv::parseStage(StringRef subject, StringRef name,
                                bool onCUDA) {
  const std::pair<const char *, Stage> stages[] = {
      {"ccv", Stage::CCV},
      {"linalg", Stage::Linalg},
      {"gpu", Stage::GPU},
      {"llvm", Stage::LLVM},
      {onCUDA ? "ptx" : "asm", Stage::Assembly}};
  std::string known;
  for (auto [spelling, candidate] : stages) {
    if (candidate == Stage::GPU && !onCUDA)
      continue;
    if (name == spelling)
      return candidate;
    known.append(known.empty() ? "" : ", ").append(spelling);
  }
  return createError(Status::Kind::InvalidValue,
                     subject + ": expected one of " + known + ", found '" +
                         name + "'");
}

namespace {
/// Runs the stages of a pipeline on a source, as far as `stage`.
class Lowering {
public:
  Lowering(Source &source, const CompileOptions &options, Stage stage)
      : source(source), options(options), stage(stage) {
    source.descriptor.isForGPU = options.gpu.has_value();
    cpu.cpu = options.cpu;
    // The runtime checks a kernel's calls, and prepareFunction a function's.
    cpu.checks = false;
    // That stage is one that can be printed, so it is a step by itself.
    cpu.raise = cuda.raise = false;
    cpu.fuse = cuda.fuse = options.fuse;
    cpu.tuning = cuda.tuning = &options.tuning;
    cuda.arch = options.gpu ? options.gpu->arch : "";
    if (options.gpu && options.gpu->cubin)
      cuda.format = CUDAFormat::Cubin;
    if (stage == Stage::LLVM)
      cuda.format = CUDAFormat::NVVM;
  }

  LogicalResult run() {
    if (failed(source.isKernel() ? scheduleKernel() : raiseFunction()))
      return failure();
    if (stage == Stage::CCV)
      return success();
    if (!source.isKernel() &&
        failed(prepareFunction(source,
                               [&](OpPassManager &pm) { addTensorStage(pm); })))
      return failure();
    return options.gpu ? lowerForGPU() : lowerForCPU();
  }

private:
  LogicalResult runPass(std::unique_ptr<Pass> pass) {
    return runPasses(source.get(),
                     [&](OpPassManager &pm) { pm.addPass(std::move(pass)); });
  }

  /// The tuner's winners are attached ahead of the pipeline, so that the first
  /// stage shows them.
  LogicalResult scheduleKernel() {
    if (!options.schedule.empty()) {
      Attribute parsed =
          parseAttribute(options.schedule, source.get().getContext());
      if (parsed)
        source.getOp()->setAttr(CCVDialect::scheduleAttrName, parsed);
      return success(parsed != nullptr);
    }
    cpu.tuning = cuda.tuning = &noWinners;
    return isTuned ? runPass(createApplyTuningPass({cpu.cpu, cuda.arch},
                                                   &options.tuning))
                   : success();
  }

  LogicalResult raiseFunction() {
    if (options.gpu)
      dropGlobalMemorySpace(source.get());
    return options.raise ? runPass(createConvertLinalgToCCVPass()) : success();
  }

  void addTensorStage(OpPassManager &pm) const {
    if (options.gpu) {
      buildCUDATensorStage(pm, cuda);
    } else if (isTuned) {
      buildCPUTensorStage(pm, cpu);
    } else {
      pm.addPass(createPrepareGradientsPass());
      pm.addPass(createBufferizePass());
    }
  }

  LogicalResult lowerForCPU() {
    if (failed(runPasses(source.get(), [&](OpPassManager &pm) {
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

  /// Collects what the runtime must know of the kernels, since lowering
  /// consumes it.
  LogicalResult describeDeviceCode() {
    if (source.isKernel() &&
        failed(runPass(createChooseCUDASchedulePass({cuda.arch}))))
      return failure();
    source.get().walk([&](Operation *op) {
      auto assertion = dyn_cast<cf::AssertOp>(op);
      if (assertion && op->getParentOfType<linalg::LinalgOp>())
        source.descriptor.assertions.push_back(assertion.getMsg().str());
      if (isa<StatefulOp>(op) && source.isKernel())
        source.descriptor.modules.push_back(
            {"", getGeometry(cast<StatefulOp>(op), cuda.arch)});
    });
    return success();
  }

  LogicalResult lowerForGPU() {
    if (failed(describeDeviceCode()) ||
        failed(runPasses(source.get(), [&](OpPassManager &pm) {
          buildCUDATilingStage(pm, cuda);
          if (stage >= Stage::GPU)
            buildCUDAVectorStage(pm);
          if (stage >= Stage::LLVM)
            buildCUDATargetStage(pm, cuda);
        })))
      return failure();
    if (stage < Stage::Assembly)
      return success();
    if (source.isKernel() || stage == Stage::Assembly) {
      takeDeviceModules(source.get(), source.descriptor);
      return success();
    }
    return failure(failed(lowerDeviceOps(source.get(), source.descriptor)) ||
                   failed(runPass(createSymbolDCEPass())) ||
                   failed(lowerHostCode()));
  }

  LogicalResult lowerHostCode() {
    if (!source.isKernel())
      checkRecursion(source.get());
    return runPasses(source.get(), [&](OpPassManager &pm) {
      pm.addPass(createLowerAssertionsPass({/*inFrame=*/true}));
      buildCPULLVMStage(pm, cpu);
    });
  }

  Source &source;
  const CompileOptions &options;
  Stage stage;
  bool isTuned = options.pipeline == Pipeline::Tuned;
  const TuningFile noWinners;
  CPUPipelineOptions cpu;
  CUDAPipelineOptions cuda;
};
} // namespace

static Error lowerTo(Source &source, const CompileOptions &options,
                     Stage stage) {
  return source.attempt([&] { return Lowering(source, options, stage).run(); });
}

Expected<Lowered> ccv::lower(Source source, const CompileOptions &options,
                             llvm::LLVMContext &context) {
  if (Error error = lowerTo(source, options, Stage::Executable))
    return error;
  Lowered lowered;
  if (source.isKernel() && options.gpu) {
    for (const DeviceModule &module : source.descriptor.modules)
      if (size_t at = module.code.find(".extern");
          at != std::string::npos && !options.gpu->cubin)
        return llvm::createStringError(
            "a tuned kernel would need " +
            StringRef(module.code).substr(at).split('\n').first);
  } else {
    if (Error error = source.attempt([&] {
          lowered.hostCode =
              translateModuleToLLVMIR(source.get(), context, "ccv");
          return success(lowered.hostCode != nullptr);
        }))
      return error;
    addEntryPoint(*lowered.hostCode, source);
  }
  lowered.descriptor = std::move(source.descriptor);
  return lowered;
}

/// Returns nothing if there is no host code.
static Expected<std::string> emitHostCode(Source source,
                                          const CompileOptions &options,
                                          llvm::CodeGenFileType type,
                                          Descriptor &descriptor) {
  Expected<CPUTarget> target = CPUTarget::get(options.cpu);
  if (!target)
    return target.takeError();
  llvm::LLVMContext context;
  Expected<Lowered> lowered = lower(std::move(source), options, context);
  if (!lowered)
    return lowered.takeError();
  descriptor = std::move(lowered->descriptor);
  if (!lowered->hostCode)
    return "";
  return emitMachineCode(*lowered->hostCode, *target->createTargetMachine(),
                         type, options.maxFrameBytes);
}

Expected<std::string> ccv::compile(Source source,
                                   const CompileOptions &options) {
  Descriptor descriptor;
  Expected<std::string> object =
      emitHostCode(std::move(source), options,
                   llvm::CodeGenFileType::ObjectFile, descriptor);
  if (!object)
    return object;
  if (descriptor.kernel && !options.gpu && options.pipeline == Pipeline::Tuned)
    if (Error error = checkSelfContained(*object))
      return error;
  return Linker::pack(descriptor, *object);
}

Expected<std::string> ccv::print(Source source, const CompileOptions &options,
                                 Stage stage) {
  if (Descriptor unused; stage == Stage::Assembly && !options.gpu)
    return emitHostCode(std::move(source), options,
                        llvm::CodeGenFileType::AssemblyFile, unused);
  if (Error error = lowerTo(source, options, stage))
    return error;
  if (stage < Stage::Assembly)
    return llvm::to_string(source.get()) + '\n';
  std::string text;
  for (const DeviceModule &module : source.descriptor.modules)
    text += module.code;
  return text;
}
