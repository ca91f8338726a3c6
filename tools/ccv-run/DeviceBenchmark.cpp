//===- DeviceBenchmark.cpp - Time calls on a GPU --------------------------===//

#include "DeviceBenchmark.h"
#include "Backend.h"
#include "ccv/Support/Errors.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace ccv;
using namespace ccv::cuda;
using llvm::Error;
using llvm::Expected;

static constexpr const char *copyKernel =
#include "Copy.inc"
    ;

/// With fewer, the gap between two graphs would count.
static constexpr size_t minCallsPerGraph = 32;

namespace {

struct Move {
  Pointer to = 0, from = 0;
  size_t bytes = 0;
};

} // namespace

/// A state that is updated in place is copied to the next call's instead.
static std::array<Move, 2> listMoves(const DeviceCall &call,
                                     const DeviceCall &next) {
  OpKind kind = call.get().kind;
  CopySizes sizes(call.get());
  Move tokens;
  if (sizes.tokens > 0)
    tokens = {call.getPointer(sizes.destination),
              call.getPointer(Operand::Input), sizes.tokens};
  if (kind == OpKind::Grad)
    return {tokens, Move()};
  const DeviceCall &target = isInPlace(call.get()) ? next : call;
  Move states{target.getPointer(getNewState(kind)),
              call.getPointer(getOldState(kind)), sizes.states};
  return {tokens, states};
}

static Status copyByDriver(std::array<Move, 2> moves, Stream stream) {
  for (auto [to, from, bytes] : moves)
    if (bytes > 0)
      CCV_TRY(getDriver().cuMemcpyDtoDAsync(to, from, bytes, stream));
  return Status::success();
}

/// Moves whole aligned words. Allocations start at one, so all are inside.
static Status copyByKernel(std::array<Move, 2> moves, Function kernel,
                           Stream stream) {
  constexpr uint64_t wordBytes = 16, threads = 256;
  llvm::SmallVector<uint64_t> arguments;
  uint64_t words = 0;
  for (auto [to, from, bytes] : moves) {
    arguments.append({llvm::alignDown(to, wordBytes),
                      llvm::alignDown(from, wordBytes), bytes / wordBytes});
    words += bytes / wordBytes;
  }
  llvm::SmallVector<void *> parameters(llvm::make_pointer_range(arguments));
  return getDriver().cuLaunchKernel(kernel, (words / threads) + 1, 1, 1,
                                    threads, 1, 1, /*sharedBytes=*/0, stream,
                                    parameters.data(), nullptr);
}

Status DeviceBenchmark::upload(const Call &host) {
  size_t bytes = 0;
  for (Operand operand : allOperands)
    bytes += getBytes(host, operand).size();
  // A call touches only its own slots of a pool.
  if (host.buffers[Operand::StatePool])
    bytes -= getBytes(host, Operand::StatePool).size() - CopySizes(host).states;
  size_t needed = llvm::divideCeil(4 * device.getCacheBytes(), bytes + 1);
  size_t affordable =
      (size_t{4} << 30) / (getBytes(host, Operand::StatePool).size() + 1);
  for (size_t count = std::clamp<size_t>(std::min(needed, affordable), 2, 1024);
       count > 0; --count)
    CCV_TRY(calls.emplace_back().upload(host));
  return Status::success();
}

DeviceBenchmark::EnqueueFn DeviceBenchmark::launchOn(CUDAEngine &engine) const {
  return [&](const DeviceCall &call, const DeviceCall &) {
    return toStatus(engine.launch(call.get(), device.getStream()));
  };
}

Expected<std::vector<double>>
DeviceBenchmark::time(llvm::ArrayRef<CUDAEngine *> engines) const {
  return timeEach(llvm::map_to_vector(
      engines, [&](CUDAEngine *engine) { return launchOn(*engine); }));
}

Expected<Timing> DeviceBenchmark::timeBesideCopy(CUDAEngine &engine) const {
  Owned<Module, &Driver::cuModuleUnload> module;
  Function kernel = nullptr;
  if (Error error = toError(getDriver().cuModuleLoadDataEx(
          &module.handle, copyKernel, 0, nullptr, nullptr)))
    return error;
  if (Error error = toError(
          getDriver().cuModuleGetFunction(&kernel, module.handle, "copy")))
    return error;
  Stream stream = device.getStream();
  Expected<std::vector<double>> seconds =
      timeEach({launchOn(engine),
                [&](const DeviceCall &call, const DeviceCall &next) {
                  return copyByDriver(listMoves(call, next), stream);
                },
                [&](const DeviceCall &call, const DeviceCall &next) {
                  return copyByKernel(listMoves(call, next), kernel, stream);
                }});
  if (!seconds)
    return seconds.takeError();
  return Timing{(*seconds)[0], std::min((*seconds)[1], (*seconds)[2])};
}

Expected<std::vector<double>>
DeviceBenchmark::timeEach(llvm::ArrayRef<EnqueueFn> contenders) const {
  size_t count = llvm::alignTo(minCallsPerGraph, calls.size());
  std::deque<DeviceGraph> graphs;
  std::vector<TimedFn> timers;
  for (const EnqueueFn &enqueue : contenders) {
    auto enqueueAll = [&] {
      for (size_t i : llvm::seq(count))
        CCV_TRY(
            enqueue(calls[i % calls.size()], calls[(i + 1) % calls.size()]));
      return Status::success();
    };
    DeviceGraph *graph = &graphs.emplace_back();
    if (Error error = toError(device.capture(enqueueAll, *graph)))
      return error;
    timers.emplace_back(
        [this, graph](int64_t repeats) { return timeGraph(*graph, repeats); });
  }
  Expected<std::vector<double>> medians = timeInterleaved(timers);
  if (medians)
    for (double &seconds : *medians)
      seconds /= static_cast<double>(count);
  return medians;
}

Expected<double> DeviceBenchmark::timeGraph(const DeviceGraph &graph,
                                            int64_t repeats) const {
  auto launch = [&] {
    return getDriver().cuGraphLaunch(graph.handle, device.getStream());
  };
  // This keeps the GPU busy while the host enqueues what is timed.
  if (Error error = toError(launch()))
    return error;
  return device.time([&] {
    for (int64_t i = 0; i < repeats; ++i)
      CCV_TRY(launch());
    return Status::success();
  });
}
