//===- Engine.cpp - Compile and launch kernels from C ---------------------===//

#include "ccv-c/Engine.h"
#include "ccv/Contract/Constraints.h"
#include "ccv/Engine/CPUEngine.h"
#include "ccv/Engine/CUDAEngine.h"
#include "ccv/Engine/KernelModule.h"
#include "ccv/Runtime/CBoundary.h"
#include "ccv/Support/Errors.h"

#include <atomic>
#include <cmath>
#include <cstdio>

using namespace ccv;

/// Has one of the two engines.
struct CcvEngine {
  std::unique_ptr<CPUEngine> cpu;
  cuda::PrimaryContext primaryContext;
  std::unique_ptr<CUDAEngine> cuda;

  template <typename Fn>
  auto visit(Fn action) {
    return cpu ? action(*cpu) : action(*cuda);
  }
};

const char *ccvGetVersion() { return CCV_VERSION; }

static Status initialize(CcvEngine &engine, const CcvEngineOptions &options) {
  std::string folder = options.cacheFolder ? options.cacheFolder : "";
  if (options.target == CcvCPU) {
    CPUOptions cpu;
    if (options.architecture)
      cpu.cpu = options.architecture;
    return toStatus(CPUEngine::create(cpu, folder).moveInto(engine.cpu));
  }
  if (options.target != CcvCUDA)
    return violation("argument", "target", "a CcvTarget",
                     std::to_string(options.target));

  auto *context = static_cast<cuda::Context>(options.context);
  if (!context) {
    CCV_TRY(engine.primaryContext.retain(options.device));
    context = engine.primaryContext.get();
  }
  CUDAOptions cuda{options.architecture ? options.architecture : ""};
  return toStatus(
      CUDAEngine::create(context, cuda, folder).moveInto(engine.cuda));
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
    return toStatus(engine->visit([&](auto &target) {
      return target.prepare(request.call).takeError();
    }));
  });
}

static std::atomic<int64_t> numLaunches;

CcvStatus ccvLaunch(CcvEngine *engine, const CcvCall *call,
                    CcvMessage message) {
  return withRequest(engine, call, message, [&](const Request &request) {
    CCV_TRY(toStatus(engine->cpu
                         ? engine->cpu->run(request.call, request.executor)
                         : engine->cuda->launch(request.call, request.stream)));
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
    if (!engine->cpu)
      return Status::failure(
          "a GPU's kernels are tuned only by ccv-run --target=cuda --tune",
          Status::Kind::Unavailable);
    Tuning found;
    CCV_TRY(toStatus(engine->cpu->tune(request.call, request.executor, options)
                         .moveInto(found)));
    tuning->defaultSeconds = found.getDefault().seconds;
    tuning->seconds = found.getWinner().seconds;
    tuning->isOnDisk = found.isOnDisk;
    std::snprintf(tuning->schedule, sizeof(tuning->schedule), "%s",
                  found.getWinner().schedule.c_str());
    return Status::success();
  });
}

CcvStatus ccvCheckStatus(CcvEngine *engine, CcvMessage message) {
  return runForC(message, [&] {
    CCV_TRY(checkPointer("engine", engine));
    return engine->cuda ? toStatus(engine->cuda->checkStatus())
                        : Status::success();
  });
}

static llvm::Expected<std::string> print(const CcvEngine &engine,
                                         const Call &call, Stage stage) {
  Specialization kernel = Specialization::get(call);
  if (engine.cpu)
    return engine.cpu->print(kernel, stage);
  std::unique_lock lock = lockCompiler();
  return printForCUDA(KernelModule(kernel), engine.cuda->getOptions(), stage);
}

CcvStatus ccvPrintKernel(CcvEngine *engine, const CcvCall *call,
                         const char *stage, CcvTextSink sink, void *context,
                         CcvMessage message) {
  return withRequest(engine, call, message, [&](const Request &request) {
    CCV_TRY(checkPointer("stage", stage));
    CCV_TRY(checkPointer("sink", reinterpret_cast<const void *>(sink)));
    CCV_TRY(checkTypes(request.call));
    Stage parsed = Stage::CCV;
    CCV_TRY(toStatus(
        parseStage("stage", stage, /*onCUDA=*/!engine->cpu).moveInto(parsed)));

    llvm::Expected<std::string> text = print(*engine, request.call, parsed);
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
    KernelCounts counts =
        engine->visit([](auto &target) { return target.getCounts(); });
    statistics->compiledKernels = counts.compiled;
    statistics->kernelsFromDisk = counts.fromDisk;
    return Status::success();
  });
}
