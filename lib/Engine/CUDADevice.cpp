//===- CUDADevice.cpp - Memory and a clock for a GPU ----------------------===//

#include "ccv/Engine/CUDADevice.h"

#include "ccv/Runtime/Overlap.h"
#include "ccv/Support/Errors.h"
#include "llvm/Support/MathExtras.h"

#include <array>

using namespace ccv;
using namespace ccv::cuda;

using llvm::Error;
using llvm::Expected;

Status CUDADevice::open(Context given) {
  if (!given)
    CCV_TRY(primary.retain(/*ordinal=*/0));
  const Driver &driver = getDriver();
  CCV_TRY(driver.cuCtxPushCurrent(given ? given : primary.get()));
  context = given ? given : primary.get();

  int device = 0;
  std::array<char, 256> text = {};
  CCV_TRY(driver.cuCtxGetDevice(&device));
  CCV_TRY(driver.cuDeviceGetName(text.data(), text.size() - 1, device));
  name = text.data();
  CCV_TRY(
      driver.cuDeviceGetAttribute(&cacheBytes, Attribute::L2CacheSize, device));
  return driver.cuStreamCreate(&executor.stream, /*flags=*/0);
}

CUDADevice::~CUDADevice() {
  if (executor.stream)
    warnOnFailure(getDriver().cuStreamDestroy(executor.stream));
  if (context)
    warnOnFailure(getDriver().cuCtxPopCurrent(&context));
}

Expected<std::shared_ptr<char>> CUDADevice::allocate(size_t bytes) {
  auto memory = std::make_shared<Owned<Pointer, &Driver::cuMemFree>>();
  if (Error error = toError(
          getDriver().cuMemAlloc(&memory->handle, std::max<size_t>(bytes, 1))))
    return error;
  return std::shared_ptr<char>(memory,
                               reinterpret_cast<char *>(memory->handle));
}

Error CUDADevice::copy(void *to, const void *from, size_t bytes) {
  if (bytes == 0)
    return Error::success();
  if (Error error = toError(getDriver().cuMemcpyAsync(
          reinterpret_cast<Pointer>(to), reinterpret_cast<Pointer>(from), bytes,
          executor.stream)))
    return error;
  return toError(getDriver().cuStreamSynchronize(executor.stream));
}

size_t CUDADevice::countCopies(const Call &call) const {
  int64_t touched = 1, allocated = 1;
  for (Operand operand : call.buffers.getPresent()) {
    const Buffer &buffer = *call.buffers[operand];
    int64_t bytes = buffer.isEmpty() ? 0 : Extent(buffer).getSize();
    allocated += bytes;
    // A call touches only its own slots of a pool.
    if (operand == Operand::StatePool && bytes > 0)
      bytes = std::min(bytes,
                       bytes / buffer.type.shape[0] * call.getNumSequences());
    touched += bytes;
  }
  int64_t needed = (int64_t{4} * cacheBytes / touched) + 1;
  int64_t affordable = (int64_t{4} << 30) / allocated;
  return std::clamp<int64_t>(std::min(needed, affordable), 2, 1024);
}

Expected<TimedFn> CUDADevice::record(size_t numCopies, WorkFn work) {
  // With fewer, the gap between two graphs would count.
  constexpr size_t minCallsPerGraph = 32;
  int64_t count = llvm::alignTo(minCallsPerGraph, numCopies);
  auto graph = std::make_shared<DeviceGraph>();
  auto enqueueAll = [&] {
    for (int64_t index = 0; index < count; ++index)
      CCV_TRY(toStatus(work(index % numCopies)));
    return Status::success();
  };
  if (Error error = toError(capture(enqueueAll, *graph)))
    return error;
  // `work` may own what the graph launches.
  return [this, count, work = std::move(work),
          graph](int64_t repeats) -> Expected<double> {
    auto launch = [&] {
      return toError(getDriver().cuGraphLaunch(graph->handle, executor.stream));
    };
    // This keeps the GPU busy while the host enqueues what is timed.
    if (Error error = launch())
      return error;
    int64_t launches = llvm::divideCeil(repeats, count);
    Expected<double> seconds =
        time([&] { return timeRepeats(launches, launch).takeError(); });
    if (!seconds)
      return seconds;
    return *seconds * static_cast<double>(repeats) /
           static_cast<double>(launches * count);
  };
}

Status CUDADevice::capture(llvm::function_ref<Status()> enqueue,
                           DeviceGraph &graph) const {
  const Driver &driver = getDriver();
  CCV_TRY(driver.cuStreamBeginCapture(executor.stream, CaptureMode::Global));
  Status enqueued = enqueue();
  Owned<Graph, &Driver::cuGraphDestroy> recorded;
  Status ended = driver.cuStreamEndCapture(executor.stream, &recorded.handle);
  CCV_TRY(enqueued);
  CCV_TRY(ended);
  return driver.cuGraphInstantiateWithFlags(&graph.handle, recorded.handle, 0);
}

Expected<double> CUDADevice::time(llvm::function_ref<Error()> work) {
  const Driver &driver = getDriver();
  float milliseconds = 0;
  auto measure = [&] {
    Owned<Event, &Driver::cuEventDestroy> start, end;
    CCV_TRY(driver.cuEventCreate(&start.handle, /*flags=*/0));
    CCV_TRY(driver.cuEventCreate(&end.handle, /*flags=*/0));
    CCV_TRY(driver.cuEventRecord(start.handle, executor.stream));
    CCV_TRY(toStatus(work()));
    CCV_TRY(driver.cuEventRecord(end.handle, executor.stream));
    CCV_TRY(driver.cuCtxSynchronize());
    Result result = driver.cuEventElapsedTime.unchecked(
        &milliseconds, start.handle, end.handle);
    if (result == Result::NotSupported)
      return Status::failure(name + " gives no timings");
    return check(driver.cuEventElapsedTime.name, result);
  };
  if (llvm::Error error = toError(measure()))
    return error;
  return milliseconds * 1e-3;
}
