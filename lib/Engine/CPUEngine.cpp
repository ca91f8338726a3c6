//===- CPUEngine.cpp - Compile and run on this CPU ------------------------===//

#include "ccv/Engine/CPUEngine.h"

#include "ccv/Engine/KernelModule.h"
#include "ccv/Kernel/CPU/Target.h"
#include "ccv/Support/Errors.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace ccv;
using namespace llvm;

Expected<std::unique_ptr<CPUEngine>> CPUEngine::create(CPUOptions options,
                                                       std::string cacheFolder,
                                                       size_t maxKernels) {
  std::unique_lock lock = lockCompiler();
  Expected<CPUTarget> target = CPUTarget::get(options.cpu);
  if (!target)
    return createError(Status::Kind::InvalidValue,
                       toString(target.takeError()));
  if (Error error = target->checkRunsOnHost())
    return createError(Status::Kind::Unavailable, toString(std::move(error)));
  Expected<std::unique_ptr<orc::LLJIT>> jit =
      orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create();
  if (!jit)
    return jit.takeError();
  std::string targetName = join_items(
      ' ', target->triple, target->name, target->features, options.schedule,
      options.pipeline == Pipeline::Tuned ? "tuned" : "portable");
  return std::unique_ptr<CPUEngine>(
      new CPUEngine(std::move(options), std::move(*jit), std::move(cacheFolder),
                    std::move(targetName), maxKernels));
}

CPUEngine::CPUEngine(CPUOptions options, std::unique_ptr<orc::LLJIT> jit,
                     std::string cacheFolder, std::string targetName,
                     size_t maxKernels)
    : options(std::move(options)), jit(std::move(jit)),
      kernels(std::move(cacheFolder), std::move(targetName), maxKernels) {}

CPUEngine::~CPUEngine() {
  std::unique_lock lock = lockCompiler();
  jit.reset();
}

Expected<CPUEngine::Kernel> CPUEngine::load(StringRef object) {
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
  return Kernel{entry->toPtr<HostKernel>(), &*library};
}

void CPUEngine::unload(const Kernel &kernel) {
  // The library is gone even if this fails.
  warnOnFailure(
      toStatus(jit->getExecutionSession().removeJITDylib(*kernel.library)));
}

// The cache takes one string: the schedule that a tuner kept, if any, a null,
// and then the object.

static std::string pack(StringRef schedule, StringRef object) {
  return join_items('\0', schedule, object);
}
static StringRef getSchedule(StringRef code) { return code.split('\0').first; }
static StringRef getObject(StringRef code) { return code.split('\0').second; }

Expected<KernelCache<CPUEngine::Kernel>::Lease>
CPUEngine::getKernel(const Call &call) {
  Specialization kernel = Specialization::get(call);
  return kernels.get(
      kernel,
      [&]() -> Expected<std::string> {
        Expected<std::string> object =
            compileForCPU(KernelModule(kernel), options, Stage::Object);
        if (!object)
          return object;
        return pack(/*schedule=*/"", *object);
      },
      [&](StringRef code) { return load(getObject(code)); },
      [&](const Kernel &idle) {
        unload(idle);
        return Error::success();
      });
}

bool CPUEngine::keep(const Specialization &kernel, StringRef schedule,
                     StringRef object) {
  return kernels.replace(kernel, pack(schedule, object));
}

Expected<std::string> CPUEngine::print(const Specialization &kernel,
                                       Stage stage) const {
  std::unique_lock lock = lockCompiler();
  CPUOptions chosen = options;
  if (std::optional<std::string> code = kernels.peek(kernel);
      code && chosen.schedule.empty())
    chosen.schedule = getSchedule(*code);
  return compileForCPU(KernelModule(kernel), chosen, stage);
}

Expected<double> CPUEngine::prepare(const Call &call) {
  if (Error error = toError(checkTypes(call)))
    return error;
  auto lease = getKernel(call);
  if (!lease)
    return lease.takeError();
  return lease->getSeconds();
}

Error CPUEngine::run(const Call &call, const Executor &executor) {
  if (Error error = toError(checkCall(call)))
    return error;
  auto lease = getKernel(call);
  if (!lease)
    return lease.takeError();
  return toError(launchOnHost(lease->getKernel().function, call, executor));
}
