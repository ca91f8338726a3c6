//===- Tune.cpp - Tune one call, on either target -------------------------===//

#include "ccv/Engine/CallCopy.h"
#include "ccv/Engine/Engine.h"
#include "ccv/Engine/Tuner/ScheduleSpace.h"
#include "ccv/Engine/Tuner/Search.h"
#include "ccv/Runtime/CallChecks.h"
#include "llvm/ADT/StringSet.h"

using namespace ccv;
using namespace llvm;

/// Hosts are told that a task needs 128 KiB, and any may load the winner.
static constexpr unsigned maxFrameBytes = 120 << 10;

/// The kernels that one search tries, and the memory that they run on.
class Engine::Candidates {
public:
  Candidates(Engine &engine, Device &device) : engine(engine), device(device) {}

  /// Reads the inputs of `original` once, and no element of its outputs.
  Error copy(const Call &original) {
    Device host;
    for (std::optional<CallCopy> *each : {&before, &after})
      if (Error error = CallCopy::allocate(original, host).moveInto(*each))
        return error;
    // Inputs come second, since one may be in place.
    fillOutputs(before->get());
    constexpr OperandSet read = OperandSet::where(
        [](Operand operand) { return getInfo(operand).role != Role::Written; });
    if (Error error = copyOperands(original, before->get(), read, device))
      return error;
    for (size_t count = device.countCopies(original); count > 0; --count) {
      Expected<CallCopy> copy = CallCopy::create(before->get(), device);
      if (!copy)
        return copy.takeError();
      copies.push_back(std::move(*copy));
    }
    return Error::success();
  }

  /// The first schedule is the default, whose bits all others must give.
  Expected<TimedFn> prepare(const std::string &schedule) {
    bool isDefault = codes.empty();
    Expected<std::string> code = compile(schedule, isDefault);
    if (!code && isDefault)
      return code.takeError();
    // The generator may refuse a schedule, or have no use for the field that
    // sets it apart.
    if (errorToBool(code.takeError()) || !codes.insert(*code).second)
      return TimedFn();

    Expected<Device::WorkFn> run = load(*code);
    if (!run)
      return run.takeError();
    Expected<uint64_t> hash = hashResults(*run);
    if (!hash)
      return hash.takeError();
    if (isDefault)
      expectedHash = *hash;
    if (*hash != expectedHash)
      return createStringError(schedule + " changes a result");
    return device.record(copies.size(), std::move(*run));
  }

private:
  Expected<std::string> compile(const std::string &schedule,
                                bool isDefault) const {
    std::unique_lock lock = lockCompiler();
    return ccv::compile(Source(Specialization::get(before->get())),
                        {Pipeline::Tuned, engine.options.cpu, schedule,
                         engine.options.gpu, isDefault ? 0 : maxFrameBytes});
  }

  /// The kernel stays loaded as long as a copy of the result lives.
  Expected<Device::WorkFn> load(StringRef code) {
    std::unique_lock lock = lockCompiler();
    Expected<LinkedExecutable> linked = engine.linker->load(code);
    if (!linked)
      return linked.takeError();
    lock.unlock();
    std::shared_ptr<LinkedExecutable> kernel(
        new LinkedExecutable(std::move(*linked)),
        [this](LinkedExecutable *idle) {
          std::unique_lock lock = lockCompiler();
          warnOnFailure(toStatus(engine.linker->unload(*idle)));
          delete idle;
        });
    return [this, kernel](size_t number) {
      return toError(
          kernel->launch(copies[number].get(), device.getExecutor()));
    };
  }

  Expected<uint64_t> hashResults(const Device::WorkFn &run) {
    const Call &call = copies.front().get();
    if (Error error = copyOperands(before->get(), call, outputOperands, device))
      return error;
    if (Error error = run(0))
      return error;
    if (Error error = engine.checkStatus())
      return error;
    if (Error error = copyOperands(call, after->get(), outputOperands, device))
      return error;
    return hashOutputs(after->get());
  }

  Engine &engine;
  Device &device;
  /// On the host: the operands as they were, and the outputs of the last check.
  std::optional<CallCopy> before, after;
  std::vector<CallCopy> copies;
  StringSet<> codes;
  uint64_t expectedHash = 0;
};

Expected<Tuning> Engine::tune(const Call &call, Device &device,
                              const TuningOptions &tuningOptions) {
  if (options.pipeline != Pipeline::Tuned || !options.schedule.empty())
    return createStringError("this engine has no schedule to choose");
  if (Error error = toError(checkCall(call)))
    return error;
  // On a GPU, another stream may still be writing the operands.
  if (Error error = checkStatus())
    return error;
  Candidates candidates(*this, device);
  if (Error error = candidates.copy(call))
    return error;

  Specialization kernel = Specialization::get(call);
  ScheduleSpace space(kernel, options);
  Expected<Tuning> tuning = searchSchedules(
      space.getDefault(),
      [&](StringRef best) { return space.listRivals(best); },
      [&](const std::string &schedule) { return candidates.prepare(schedule); },
      tuningOptions);
  if (!tuning)
    return tuning;

  std::unique_lock lock = lockCompiler();
  tuning->whyNotOnDisk = toString(options.tuning.add(
      TuningFile::getKey(targetName, call.getPhase(), kernel),
      tuning->getWinner().schedule));
  loaded.forgetAll([&](const Executable &each) {
    const std::optional<Specialization> &own = each.getDescriptor().kernel;
    return !own || own->getBytes() == kernel.getBytes();
  });
  lock.unlock();
  // The next call should not have to wait for the new kernel.
  if (Error error = prepare(call).takeError())
    return error;
  return tuning;
}
