//===- CUDABackend.cpp - Run cases on a GPU -------------------------------===//

#include "Backend.h"
#include "CUDADevice.h"
#include "HostArray.h"
#include "ccv/Engine/CUDAEngine.h"
#include "ccv/Engine/Errors.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

#include <deque>

using namespace ccv;
using namespace ccv::cuda;
using llvm::Error;
using llvm::Expected;

static Pointer getPointer(const Call &call, Operand operand) {
  return reinterpret_cast<Pointer>(call.buffers[operand]->data);
}

namespace {

/// A call's buffers on the device. Each has an allocation of its own, so that a
/// memory checker sees an access past its end.
class DeviceCall {
public:
  /// Outputs are uploaded too, since they are poisoned.
  Status upload(const Call &host) {
    call = host;
    for (Operand operand : allOperands) {
      if (getBytes(host, operand).empty())
        continue;
      llvm::ArrayRef<char> bytes = getBytes(host, operand);
      void *&data = call.buffers[operand]->data;
      if (operand == Operand::FinalState && isInPlace(host)) {
        data = call.buffers[Operand::InitialState]->data;
        continue;
      }
      // The copy is as misaligned as the original.
      size_t skew = reinterpret_cast<uintptr_t>(data) % HostArray::alignment;
      Pointer &base = memory[operand].emplace().handle;
      CCV_TRY(getDriver().cuMemAlloc(&base, skew + bytes.size()));
      Pointer pointer = base + skew;
      CCV_TRY(getDriver().cuMemcpyHtoD(pointer, bytes.data(), bytes.size()));
      data = reinterpret_cast<void *>(pointer);
    }
    return Status::success();
  }

  Status download(const Call &host) const {
    for (Operand operand : allOperands)
      if (auto bytes = getBytes(host, operand);
          isOutput(operand) && !bytes.empty())
        CCV_TRY(getDriver().cuMemcpyDtoH(
            bytes.data(), getPointer(call, operand), bytes.size()));
    return Status::success();
  }

  const Call &get() const { return call; }

private:
  Call call;
  PerOperand<DeviceMemory> memory;
};

class CUDABackend : public Backend {
public:
  CUDABackend(std::unique_ptr<CUDADevice> device,
              std::unique_ptr<CUDAEngine> engine)
      : device(std::move(device)), engine(std::move(engine)) {}

  std::string getDeviceName() const override {
    return device->getName() + ", with code for " + engine->getOptions().arch;
  }

  Error run(const Call &host) override {
    DeviceCall call;
    if (Error error = toError(call.upload(host)))
      return error;
    if (Error error = engine->launch(call.get(), device->getStream()))
      return error;
    if (Error error = engine->checkStatus())
      return error;
    return toError(call.download(host));
  }

  /// Times graphs of many calls, which leaves the host's launch cost out.
  Expected<Timing> benchmark(const Call &host) override {
    std::deque<DeviceCall> calls(countRotations(host));
    for (DeviceCall &call : calls)
      if (Error error = toError(call.upload(host)))
        return error;
    DeviceGraph kernels;
    DeviceGraph copies;
    if (Error error = toError(captureGraphs(calls, kernels, copies)))
      return error;

    auto time = [&](const DeviceGraph &graph) {
      return [&](int64_t repeats) -> Expected<double> {
        float milliseconds = 0;
        if (Error error = toError(timeGraph(graph, repeats, milliseconds)))
          return error;
        return milliseconds * 1e-3;
      };
    };
    Expected<Timing> timing = timeInterleaved(time(kernels), time(copies));
    if (!timing)
      return timing;
    timing->seconds /= static_cast<double>(calls.size());
    timing->copySeconds /= static_cast<double>(calls.size());
    if (Error error = engine->prepare(host).moveInto(timing->compileSeconds))
      return error;
    return timing;
  }

private:
  /// Enough copies of the operands that each has left the cache by its turn.
  size_t countRotations(const Call &host) const {
    size_t bytes = 0;
    for (Operand operand : allOperands)
      bytes += getBytes(host, operand).size();
    size_t needed = llvm::divideCeil(4 * device->getCacheBytes(), bytes + 1);
    return std::clamp<size_t>(needed, 2, 1024);
  }

  Status captureGraphs(const std::deque<DeviceCall> &calls,
                       DeviceGraph &kernels, DeviceGraph &copies) const {
    Stream stream = device->getStream();
    auto enqueueKernels = [&] {
      for (const DeviceCall &call : calls)
        CCV_TRY(toStatus(engine->launch(call.get(), stream)));
      return Status::success();
    };
    // A state that is updated in place is copied to the next call's instead.
    auto enqueueCopies = [&] {
      for (size_t i : llvm::seq(calls.size())) {
        const Call &call = calls[i].get();
        const Call &next = calls[(i + 1) % calls.size()].get();
        CopySizes sizes(call);
        CCV_TRY(
            copy(call, Operand::Input, call, Operand::Output, sizes.tokens));
        CCV_TRY(copy(call, getOldState(call.getForm()),
                     isInPlace(call) ? next : call, getNewState(call.getForm()),
                     sizes.states));
      }
      return Status::success();
    };
    CCV_TRY(device->capture(enqueueKernels, kernels));
    return device->capture(enqueueCopies, copies);
  }

  Status copy(const Call &source, Operand from, const Call &target, Operand to,
              size_t bytes) const {
    if (bytes == 0)
      return Status::success();
    return getDriver().cuMemcpyDtoDAsync(getPointer(target, to),
                                         getPointer(source, from), bytes,
                                         device->getStream());
  }

  Status timeGraph(const DeviceGraph &graph, int64_t repeats,
                   float &milliseconds) const {
    const Driver &driver = getDriver();
    Stream stream = device->getStream();
    DeviceEvent start;
    DeviceEvent end;
    CCV_TRY(driver.cuEventCreate(&start.handle, /*flags=*/0));
    CCV_TRY(driver.cuEventCreate(&end.handle, /*flags=*/0));
    CCV_TRY(driver.cuEventRecord(start.handle, stream));
    for (int64_t i = 0; i < repeats; ++i)
      CCV_TRY(driver.cuGraphLaunch(graph.handle, stream));
    CCV_TRY(driver.cuEventRecord(end.handle, stream));
    CCV_TRY(driver.cuCtxSynchronize());
    Result result = driver.cuEventElapsedTime.unchecked(
        &milliseconds, start.handle, end.handle);
    if (result == Result::NotSupported)
      return Status::failure(device->getName() + " gives no timings");
    return check(driver.cuEventElapsedTime.name, result);
  }

  std::unique_ptr<CUDADevice> device;
  std::unique_ptr<CUDAEngine> engine;
};

} // namespace

Expected<std::unique_ptr<Backend>>
ccv::createCUDABackend(const CUDAOptions &options,
                       const std::string &cacheFolder) {
  Expected<std::unique_ptr<CUDADevice>> device = CUDADevice::open();
  if (!device)
    return device.takeError();
  Expected<std::unique_ptr<CUDAEngine>> engine =
      CUDAEngine::create((*device)->getContext(), options, cacheFolder);
  if (!engine)
    return engine.takeError();
  return std::make_unique<CUDABackend>(std::move(*device), std::move(*engine));
}
