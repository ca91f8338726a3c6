//===- CPUEngine.cpp - Compile and run on this CPU ------------------------===//

#include "ccv/Engine/CPUEngine.h"

#include "ccv/Codegen/CPU/Target.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace ccv;
using namespace llvm;

Expected<std::unique_ptr<CPUEngine>> CPUEngine::create(CPUOptions options) {
  Expected<CPUTarget> target = CPUTarget::get(options.cpu);
  if (!target)
    return target.takeError();
  if (Error error = target->checkRunsOnHost())
    return error;
  Expected<std::unique_ptr<orc::LLJIT>> jit =
      orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create();
  if (!jit)
    return jit.takeError();
  return std::unique_ptr<CPUEngine>(
      new CPUEngine(std::move(options), std::move(*jit)));
}

CPUEngine::CPUEngine(CPUOptions options, std::unique_ptr<orc::LLJIT> jit)
    : options(std::move(options)), jit(std::move(jit)) {}

CPUEngine::~CPUEngine() = default;

Expected<HostKernel> CPUEngine::load(StringRef object) {
  // Every object has the same symbols, so each gets a library of its own.
  Expected<orc::JITDylib &> library =
      jit->createJITDylib("kernel" + std::to_string(numLibraries++));
  if (!library)
    return library.takeError();
  if (Error error = library->define(orc::absoluteSymbols(
          {{jit->mangleAndIntern("ccvParallelFor"),
            orc::ExecutorSymbolDef::fromPtr(&ccvParallelFor)}})))
    return error;
  if (Error error =
          jit->addObjectFile(*library, MemoryBuffer::getMemBufferCopy(object)))
    return error;
  Expected<orc::ExecutorAddr> entry = jit->lookup(*library, hostEntryName);
  if (!entry)
    return entry.takeError();
  return entry->toPtr<HostKernel>();
}

Expected<const KernelCache<HostKernel>::Entry &>
CPUEngine::getKernel(const Call &call) {
  return kernels.get(
      call, [&](const Specialization &specialization) -> Expected<HostKernel> {
        Expected<std::string> object =
            compileForCPU(specialization, options, Stage::Object);
        if (!object)
          return object.takeError();
        return load(*object);
      });
}

Expected<double> CPUEngine::prepare(const Call &call) {
  auto entry = getKernel(call);
  if (!entry)
    return entry.takeError();
  return entry->compileSeconds;
}

Error CPUEngine::run(const Call &call, ThreadPool &pool) {
  auto entry = getKernel(call);
  if (!entry)
    return entry.takeError();
  return toError(launchOnHost(entry->kernel, call, pool));
}
