//===- Engine.cpp - Compile and launch kernels from C ---------------------===//

#include "ccv-c/Engine.h"
#include "ccv/Contract/Constraints.h"
#include "ccv/Engine/CUDADevice.h"
#include "ccv/Engine/Engine.h"
#include "ccv/Runtime/CBoundary.h"
#include "ccv/Support/Errors.h"

#include <atomic>
#include <cmath>
#include <cstdio>

using namespace ccv;

struct CcvEngine {
  cuda::PrimaryContext primaryContext;
  std::unique_ptr<Engine> engine;
};

const char *ccvGetVersion() { return CCV_VERSION; }

static Status initialize(CcvEngine &created, const CcvEngineOptions &given) {
  EngineOptions options;
  options.cacheFolder = given.cacheFolder ? given.cacheFolder : "";
  options.compile.tuning = TuningFile(options.cacheFolder);
  if (given.target == CcvCUDA) {
    options.compile.gpu = {given.architecture ? given.architecture : ""};
    if (!given.context)
      CCV_TRY(created.primaryContext.retain(given.device));
    options.context = given.context ? static_cast<cuda::Context>(given.context)
                                    : created.primaryContext.get();
  } else if (given.target != CcvCPU) {
    return violation("argument", "target", "a CcvTarget",
                     std::to_string(given.target));
  } else if (given.architecture) {
    options.compile.cpu = given.architecture;
  }
  return toStatus(Engine::create(std::move(options)).moveInto(created.engine));
}

CcvStatus ccvCreateEngine(const CcvEngineOptions *options, CcvEngine **engine,
                          CcvMessage message) {
  constexpr size_t firstSize =
      offsetof(CcvEngineOptions, cacheFolder) + sizeof(const char *);
  return runForC(message, [&] {
    CCV_TRY(checkPointer("engine", static_cast<const void *>(engine)));
    *engine = nullptr;
    CcvEngineOptions known = {};
    if (options)
      CCV_TRY(readStruct("options", options, firstSize, &known, sizeof(known)));
    auto created = std::make_unique<CcvEngine>();
    CCV_TRY(initialize(*created, known));
    *engine = created.release();
    return Status::success();
  });
}

void ccvDestroyEngine(CcvEngine *engine) { delete engine; }

template <typename Action>
static CcvStatus withRequest(CcvEngine *engine, const CcvCall *call,
                             char *message, Action action) {
  return runForC(message, [&] {
    CCV_TRY(checkPointer("engine", engine));
    Request request;
    CCV_TRY(request.read(call));
    return action(request);
  });
}

CcvStatus ccvCompile(CcvEngine *engine, const CcvCall *call,
                     CcvMessage message) {
  return withRequest(engine, call, message, [&](const Request &request) {
    return toStatus(engine->engine->prepare(request.call).takeError());
  });
}

static std::atomic<int64_t> numLaunches;

CcvStatus ccvLaunch(CcvEngine *engine, const CcvCall *call,
                    CcvMessage message) {
  return withRequest(engine, call, message, [&](const Request &request) {
    CCV_TRY(toStatus(engine->engine->run(request.call, request.executor)));
    numLaunches.fetch_add(1, std::memory_order_relaxed);
    return Status::success();
  });
}

int64_t ccvCountLaunches() { return numLaunches; }

static Status readTuning(const CcvTuning *given, TuningOptions &options) {
  constexpr size_t firstSize =
      offsetof(CcvTuning, schedule) + sizeof(CcvTuning::schedule);
  CcvTuning known = {};
  CCV_TRY(readStruct("tuning", given, firstSize, &known, sizeof(known)));
  if (std::isnan(known.timeLimit) || known.timeLimit < 0)
    return violation("argument", "timeLimit", "0 or more seconds",
                     std::to_string(known.timeLimit));
  options.timeLimit = known.timeLimit;
  if (known.progress)
    options.progress = [progress = known.progress,
                        context = known.context](size_t done, size_t total) {
      return progress(context, done, total) != 0;
    };
  return Status::success();
}

CcvStatus ccvTune(CcvEngine *engine, const CcvCall *call, CcvTuning *tuning,
                  CcvMessage message) {
  return withRequest(engine, call, message, [&](const Request &request) {
    TuningOptions options;
    CCV_TRY(readTuning(tuning, options));
    Device host(request.executor);
    CUDADevice gpu;
    cuda::Context context = engine->engine->getContext();
    if (context)
      CCV_TRY(gpu.open(context));
    Tuning found;
    CCV_TRY(toStatus(
        engine->engine->tune(request.call, context ? gpu : host, options)
            .moveInto(found)));
    tuning->defaultSeconds = found.getDefault().seconds;
    tuning->seconds = found.getWinner().seconds;
    tuning->isOnDisk = found.whyNotOnDisk.empty();
    std::snprintf(tuning->schedule, sizeof(tuning->schedule), "%s",
                  found.getWinner().schedule.c_str());
    return Status::success();
  });
}

CcvStatus ccvCheckStatus(CcvEngine *engine, CcvMessage message) {
  return runForC(message, [&] {
    CCV_TRY(checkPointer("engine", engine));
    return toStatus(engine->engine->checkStatus());
  });
}

CcvStatus ccvPrintKernel(CcvEngine *engine, const CcvCall *call,
                         const char *stage, CcvTextSink sink, void *context,
                         CcvMessage message) {
  return withRequest(engine, call, message, [&](const Request &request) {
    CCV_TRY(checkPointer("stage", stage));
    CCV_TRY(checkPointer("sink", reinterpret_cast<const void *>(sink)));
    CCV_TRY(checkTypes(request.call));
    Stage parsed = Stage::CCV;
    CCV_TRY(
        toStatus(parseStage("stage", stage,
                            /*onCUDA=*/engine->engine->getContext() != nullptr)
                     .moveInto(parsed)));

    llvm::Expected<std::string> text =
        engine->engine->print(Specialization::get(request.call), parsed);
    if (text)
      sink(context, text->c_str(), text->size());
    return toStatus(text.takeError());
  });
}

CcvStatus ccvGetStatistics(CcvEngine *engine, CcvStatistics *statistics,
                           CcvMessage message) {
  constexpr size_t firstSize =
      offsetof(CcvStatistics, kernelsFromDisk) + sizeof(int64_t);
  return runForC(message, [&] {
    CCV_TRY(checkPointer("engine", engine));
    CcvStatistics known = {};
    CCV_TRY(
        readStruct("statistics", statistics, firstSize, &known, sizeof(known)));
    KernelCounts counts = engine->engine->getCounts();
    statistics->compiledKernels = counts.compiled;
    statistics->kernelsFromDisk = counts.fromDisk;
    return Status::success();
  });
}
