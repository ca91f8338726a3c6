//===- CUDATarget.cpp - Tests on a GPU or the simulator -------------------===//

#include "Target.h"
#include "ccv/Engine/Engine.h"
#include "ccv/Support/Errors.h"
#include "llvm/Support/MathExtras.h"

#include <dlfcn.h>

using namespace ccv;
using namespace ccv::test;

template <typename T>
static auto orExit(T result) {
  return llvm::ExitOnError("the CUDA tests cannot run: ")(std::move(result));
}

CUDADevice &test::getDevice() {
  // It is never closed, since the targets that use it live until exit.
  static CUDADevice *device = [] {
    auto *opened = new CUDADevice();
    orExit(toError(opened->open()));
    return opened;
  }();
  return *device;
}

std::unique_ptr<Engine> test::createCUDAEngine(const CUDAOptions &options,
                                               const std::string &folder,
                                               size_t maxKernels) {
  CompileOptions compile{Pipeline::Tuned, "native", options.schedule,
                         GPUOptions{options.arch}};
  compile.tuning = TuningFile(folder);
  return orExit(
      Engine::create({compile, getDevice().getContext(), folder, maxKernels}));
}

sim::Controls *test::getSimulator() {
  getDevice();
  static auto getControls = reinterpret_cast<sim::GetControlsFn>(dlsym(
      dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), sim::getControlsName));
  return getControls ? getControls() : nullptr;
}

namespace {

class CUDATarget : public Target {
public:
  CUDATarget(const CUDAOptions &options, sim::Order order)
      : engine(createCUDAEngine(options, getKernelFolder())), order(order) {}

  /// The simulator and compute-sanitizer know an allocation's exact bounds. It
  /// is pinned host memory, since too much managed memory can hang a GPU.
  std::shared_ptr<char> allocate(size_t bytes, bool guardInFront) override {
    size_t total = std::max<size_t>(bytes, 1);
    if (!guardInFront)
      total = llvm::alignTo(total, 256);
    auto memory =
        std::make_shared<Owned<void *, &cuda::Driver::cuMemFreeHost>>();
    orExit(toError(
        cuda::getDriver().cuMemHostAlloc(&memory->handle, total, /*flags=*/0)));
    return {memory, static_cast<char *>(memory->handle) +
                        (guardInFront ? 0 : total - bytes)};
  }

  llvm::Error launch(const Call &call) override {
    if (sim::Controls *simulator = getSimulator()) {
      simulator->order = order;
      simulator->seed = llvm::to_underlying(order);
    }
    if (llvm::Error error = engine->run(call, getDevice().getExecutor()))
      return error;
    return engine->checkStatus();
  }

  bool checksBeforeWriting() const override { return false; }

private:
  std::unique_ptr<Engine> engine;
  sim::Order order;
};

} // namespace

std::unique_ptr<Target> test::createCUDATarget(CUDAOptions options,
                                               sim::Order order) {
  if (!getSimulator())
    options.arch.clear();
  return std::make_unique<CUDATarget>(options, order);
}
