//===- Tune.cpp - Tune a kernel of a CPU engine ---------------------------===//

#include "ccv/Engine/CPUEngine.h"
#include "ccv/Engine/KernelModule.h"
#include "ccv/Engine/Tuner/CallCopy.h"
#include "ccv/Engine/Tuner/ScheduleSpace.h"
#include "ccv/Engine/Tuner/Search.h"
#include "ccv/Support/Errors.h"
#include "llvm/ADT/StringMap.h"

using namespace ccv;
using namespace llvm;

/// Hosts are told that a task needs 128 KiB, and any may load the winner.
static constexpr unsigned maxFrameBytes = 120 << 10;

/// The kernels that one search tries.
class CPUEngine::Candidates {
public:
  Candidates(CPUEngine &engine, CallCopy copy, const Executor &executor)
      : engine(engine), copy(std::move(copy)), executor(executor) {}

  /// The first schedule is the default, whose bits all others must give.
  Expected<TimedFn> prepare(const std::string &schedule) {
    bool isDefault = objects.empty();
    Expected<std::string> object = compile(schedule, isDefault);
    if (!object && isDefault)
      return object.takeError();
    // The generator may refuse a schedule, or have no use for the field that
    // sets it apart.
    if (errorToBool(object.takeError()) ||
        is_contained(make_second_range(objects), *object))
      return TimedFn();
    objects[schedule] = *object;

    Expected<TimedFn> time = load(*object);
    if (!time)
      return time;
    copy.reset();
    if (Error error = (*time)(/*repeats=*/1).takeError())
      return error;
    if (isDefault)
      expectedHash = copy.hashOutputs();
    else if (copy.hashOutputs() != expectedHash)
      return createStringError(schedule + " changes a result");
    return time;
  }

  StringRef getObject(StringRef schedule) const { return objects.at(schedule); }

private:
  Expected<std::string> compile(const std::string &schedule,
                                bool isDefault) const {
    std::unique_lock lock = lockCompiler();
    return compileForCPU(KernelModule(Specialization::get(copy.get())),
                         {Pipeline::Tuned, engine.options.cpu, schedule,
                          isDefault ? 0 : maxFrameBytes},
                         Stage::Object);
  }

  /// The kernel stays loaded as long as a copy of the result lives.
  Expected<TimedFn> load(StringRef object) {
    Kernel kernel = {};
    {
      std::unique_lock lock = lockCompiler();
      if (Error error = engine.load(object).moveInto(kernel))
        return error;
    }
    std::shared_ptr<void> owner(nullptr, [this, kernel](void *) {
      std::unique_lock lock = lockCompiler();
      engine.unload(kernel);
    });
    return [this, kernel, owner](int64_t repeats) {
      return timeRepeats(repeats, [&] {
        return toError(launchOnHost(kernel.function, copy.get(), executor));
      });
    };
  }

  CPUEngine &engine;
  CallCopy copy;
  const Executor &executor;
  /// By schedule.
  StringMap<std::string> objects;
  uint64_t expectedHash = 0;
};

Expected<Tuning> CPUEngine::tune(const Call &call, const Executor &executor,
                                 const TuningOptions &tuningOptions) {
  if (options.pipeline != Pipeline::Tuned || !options.schedule.empty())
    return createStringError("this engine has no schedule to choose");
  if (Error error = toError(checkCall(call)))
    return error;
  Specialization kernel = Specialization::get(call);
  Expected<std::string> start = getDefaultSchedule(kernel, options.cpu);
  if (!start)
    return start.takeError();
  Expected<CallCopy> copy = CallCopy::create(call);
  if (!copy)
    return copy.takeError();

  Candidates candidates(*this, std::move(*copy), executor);
  Expected<Tuning> tuning = searchSchedules(
      *start,
      [&](const std::string &schedule) { return candidates.prepare(schedule); },
      tuningOptions);
  if (!tuning)
    return tuning;
  const std::string &winner = tuning->getWinner().schedule;
  tuning->isOnDisk = keep(kernel, winner, candidates.getObject(winner));
  return tuning;
}
