//===- Engine.cpp - Compile, cache and run --------------------------------===//

#include "ccv/Engine/Engine.h"

#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Kernel/CPU/Target.h"
#include "ccv/Runtime/CallChecks.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_sha1_ostream.h"

using namespace ccv;
using namespace ccv::cuda;
using llvm::Error;
using llvm::Expected;

/// Checks `arch` against the current device, or picks the newest that it runs.
static Status resolveArchitecture(std::string &arch) {
  const Driver &driver = getDriver();
  int device = 0;
  int major = 0;
  int minor = 0;
  CCV_TRY(driver.cuCtxGetDevice(&device));
  CCV_TRY(driver.cuDeviceGetAttribute(&major, Attribute::ComputeCapabilityMajor,
                                      device));
  CCV_TRY(driver.cuDeviceGetAttribute(&minor, Attribute::ComputeCapabilityMinor,
                                      device));
  int offered = (10 * major) + minor;

  int wanted = cudaArchitectures.front();
  for (int candidate : cudaArchitectures)
    if (candidate <= offered)
      wanted = candidate;
  if (!arch.empty())
    CCV_TRY(parseCUDAArchitecture(arch, wanted));
  arch = "sm_" + std::to_string(wanted);
  if (wanted > offered)
    return Status::failure("code for " + arch + " does not run on this GPU, " +
                               "which is sm_" + std::to_string(offered),
                           Status::Kind::Unavailable);
  return Status::success();
}

Engine::Engine(EngineOptions given)
    : options(std::move(given.compile)), context(given.context),
      disk(std::move(given.cacheFolder)), loaded(given.maxKernels) {}

Status Engine::initialize() {
  Expected<CPUTarget> cpu = CPUTarget::get(options.cpu);
  if (!cpu)
    return Status::failure(toString(cpu.takeError()),
                           Status::Kind::InvalidValue);
  if (Error error = cpu->checkRunsOnHost())
    return Status::failure(toString(std::move(error)),
                           Status::Kind::Unavailable);
  targetName = cpu->getLevelName();
  if (options.gpu) {
    CCV_TRY(loadDriver());
    CCV_TRY(inContext(context, [&] {
      CCV_TRY(resolveArchitecture(options.gpu->arch));
      return Mailbox::open(mailbox);
    }));
    targetName = options.gpu->arch;
  }
  optionsKey = llvm::join_items(
      ' ', targetName, cpu->triple, cpu->name, cpu->features, options.schedule,
      options.pipeline == Pipeline::Tuned ? "tuned" : "portable",
      llvm::toStringRef(options.fuse), llvm::toStringRef(options.raise));
  return Status::success();
}

Expected<std::unique_ptr<Engine>> Engine::create(EngineOptions options) {
  std::unique_ptr<Engine> engine(new Engine(std::move(options)));
  if (std::unique_lock lock = lockCompiler();
      Error error = toError(engine->initialize()))
    return error;
  return engine;
}

Engine::~Engine() {
  if (mailbox)
    warnOnFailure(inContext(context, [&] {
      return loaded.forEach(
          [](const Executable &each) { return each.unload(); });
    }));
  std::unique_lock lock = lockCompiler();
  linker.reset();
}

Expected<Engine::Lease>
Engine::load(std::string_view key, llvm::function_ref<Source()> getSource,
             llvm::function_ref<std::string()> describeWinners, bool mayWait) {
  auto getCode = [&]() -> Expected<std::string> {
    std::string diskKey = llvm::join_items('\n', llvm::StringRef(key),
                                           optionsKey, describeWinners());
    if (std::optional<std::string> code = disk.find(diskKey)) {
      ++numFromDisk;
      return std::move(*code);
    }
    Expected<std::string> code = compile(getSource(), options);
    if (code) {
      ++numCompiled;
      disk.insert(diskKey, *code);
    }
    return code;
  };
  auto link = [&](llvm::StringRef code) { return linker->load(code); };
  if (!mayWait)
    return loaded.get(key, getCode, link, /*unload=*/nullptr);
  return loaded.get(key, getCode, link, [&](const LinkedExecutable &idle) {
    return linker->unload(idle);
  });
}

Expected<Engine::Lease> Engine::loadKernel(const Call &call, bool mayWait) {
  Specialization kernel = Specialization::get(call);
  auto describeWinners = [&] {
    std::string text;
    for (Phase phase : {Phase::Decode, Phase::Prefill})
      text.append(options.tuning.find(
                      TuningFile::getKey(targetName, phase, kernel)))
          .append("\n");
    return text;
  };
  return load(
      kernel.getBytes(), [&] { return Source(kernel); }, describeWinners,
      mayWait);
}

Expected<double> Engine::prepare(const Call &call) {
  double seconds = 0;
  if (Error error = onTarget([&] {
        CCV_TRY(checkTypes(call));
        Expected<Lease> lease = loadKernel(call, /*mayWait=*/true);
        if (lease)
          seconds = lease->getSeconds();
        return toStatus(lease.takeError());
      }))
    return error;
  return seconds;
}

Error Engine::run(const Call &call, const Executor &executor) {
  return onTarget([&] {
    CaptureStatus capture = CaptureStatus::None;
    if (context) {
      CCV_TRY(mailbox->takeFault());
      CCV_TRY(getDriver().cuStreamIsCapturing(executor.stream, &capture));
    }
    CCV_TRY(checkCall(call));
    bool isCaptured = capture != CaptureStatus::None;
    // To wait would end the capture.
    Expected<Lease> lease = loadKernel(call, /*mayWait=*/!isCaptured);
    if (!lease)
      return toStatus(lease.takeError());
    // The engine never learns when the graph is replayed or destroyed.
    if (isCaptured)
      lease->pin();
    return lease->getKernel().launch(call, executor);
  });
}

Expected<Engine::Lease> Engine::prepare(const Source &function) {
  // Locations count too, since the messages of the checks hold them.
  llvm::raw_sha1_ostream digest;
  if (Error error = function.attempt(
          [&] { return mlir::writeBytecodeToFile(function.get(), digest); }))
    return error;
  std::optional<Lease> lease;
  if (Error error = onTarget([&] {
        return toStatus(
            load(
                llvm::toHex(digest.sha1()), [&] { return function.clone(); },
                [&] { return options.tuning.summarize(); }, /*mayWait=*/true)
                .moveInto(lease));
      }))
    return error;
  return std::move(*lease);
}

Error Engine::run(const Lease &function, const CcvFunctionCall &call) {
  return onTarget([&] {
    try {
      return function.getKernel().call(&call);
    } catch (const std::bad_alloc &) {
      return Status::failure("out of memory");
    }
  });
}

Error Engine::checkStatus() {
  return onTarget(
      [&] { return context ? mailbox->waitForFault() : Status::success(); });
}

Expected<std::string> Engine::print(const Specialization &kernel,
                                    Stage stage) const {
  std::unique_lock lock = lockCompiler();
  return ccv::print(Source(kernel), options, stage);
}
