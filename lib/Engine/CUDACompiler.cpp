//===- CUDACompiler.cpp - Compile a kernel for a GPU ----------------------===//

#include "ccv/Engine/CUDACompiler.h"

#include "HostModule.h"
#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Engine/KernelModule.h"
#include "ccv/Kernel/CUDA/Passes.h"
#include "ccv/Kernel/CUDA/Schedule.h"
#include "ccv/Pipelines/CUDAPipelines.h"
#include "ccv/Support/Errors.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace ccv;
using namespace mlir;
using llvm::Error;
using llvm::Expected;

void ccv::addCUDAPasses(OpPassManager &pm, const CUDAOptions &options,
                        Stage stage) {
  CUDAPipelineOptions pipeline;
  pipeline.arch = options.arch;
  // A kernel has nothing to raise, and a whole function has been raised.
  pipeline.raise = false;
  pipeline.format = options.cubin ? CUDAFormat::Cubin : CUDAFormat::PTX;
  if (stage == Stage::LLVM)
    pipeline.format = CUDAFormat::NVVM;
  if (stage >= Stage::Linalg)
    buildCUDATilingStage(pm, pipeline);
  if (stage >= Stage::GPU)
    buildCUDAVectorStage(pm);
  if (stage >= Stage::LLVM)
    buildCUDATargetStage(pm, pipeline);
}

static Error lower(KernelModule &kernel, const CUDAOptions &options,
                   Stage stage) {
  return kernel.run(
      [&](OpPassManager &pm) { addCUDAPasses(pm, options, stage); });
}

Expected<KernelImage> ccv::compileForCUDA(KernelModule kernel,
                                          const CUDAOptions &options) {
  if (Error error = kernel.setSchedule(options.schedule))
    return error;
  // The launcher needs the schedule too, and lowering consumes it.
  if (Error error = kernel.run([&](OpPassManager &pm) {
        pm.addPass(createChooseCUDASchedulePass({options.arch}));
      }))
    return error;
  // Lowering refuses a schedule of another kind.
  DeviceGeometry geometry;
  if (auto schedule = kernel.getOp()->getAttrOfType<CUDAScheduleAttr>(
          CCVDialect::scheduleAttrName))
    geometry = getGeometry(kernel.getOp(), schedule);
  if (Error error = lower(kernel, options, Stage::Assembly))
    return error;

  gpu::BinaryOp binary = *kernel.get().getOps<gpu::BinaryOp>().begin();
  StringRef code = cast<gpu::ObjectAttr>(binary.getObjects()[0]).getObject();
  if (!options.cubin) {
    code = code.rtrim('\0');
    if (size_t external = code.find(".extern"); external != StringRef::npos)
      return llvm::createStringError("a tuned kernel would need " +
                                     code.substr(external).split('\n').first);
  }
  return KernelImage{code.str(), geometry};
}

Expected<std::vector<std::string>>
ccv::listSchedulesForCUDA(const KernelModule &kernel, StringRef arch) {
  int number = 0;
  if (Error error = toError(parseCUDAArchitecture(arch, number)))
    return error;
  std::vector<std::string> texts;
  for (Attribute schedule : listCUDASchedules(kernel.getOp(), number))
    llvm::raw_string_ostream(texts.emplace_back()) << schedule;
  return texts;
}

Expected<std::string> ccv::printForCUDA(KernelModule kernel,
                                        const CUDAOptions &options,
                                        Stage stage) {
  if (stage >= Stage::Assembly) {
    Expected<KernelImage> image = compileForCUDA(std::move(kernel), options);
    if (!image)
      return image.takeError();
    return std::move(image->code);
  }
  if (Error error = kernel.setSchedule(options.schedule))
    return error;
  if (Error error = lower(kernel, options, stage))
    return error;
  return kernel.print();
}
