//===- Driver.cpp - The driver API over the interpreter -------------------===//
//
// One device with one context. Work waits in a queue until something
// synchronizes, so that a missing wait shows. While a stream is capturing, a
// call that allocates or waits fails, as on a real driver.
//
//===----------------------------------------------------------------------===//

#include "ccv/Runtime/CUDA/Driver.h"
#include "Interpreter.h"

#include <cstdio>
#include <cstring>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

using namespace ccv::cuda;
using namespace ccv::sim;

using Work = std::vector<std::function<void()>>;

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
struct CUctx_st {};
struct CUevent_st {};
struct CUfunc_st : Program {};
struct CUmod_st {
  CUfunc_st kernel;
};
struct CUgraph_st {
  Work work;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  std::optional<Work> captured;
};
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

extern "C" {
#define CCV_CUDA_FUNCTION(name, suffix, parameters)                            \
  [[gnu::visibility("default")]] Result name##suffix parameters;
#include "ccv/Runtime/CUDA/DriverAPI.def"
[[gnu::visibility("default")]] Controls *ccvSimGetControls();
}

static constexpr Result success = Result::Success;
static constexpr Result invalidValue{1}, outOfMemory{2}, notInitialized{3},
    invalidContext{201}, invalidPTX{218}, notFound{500}, illegalAddress{700},
    misalignedAddress{716}, captureUnsupported{900}, unknown{999};

namespace {

struct Device {
  Device() {
    auto read = [](const char *name, auto &number) {
      if (const char *text = std::getenv(name))
        number = std::strtoll(text, nullptr, 10);
    };
    read("CCV_SIM_SEED", controls.seed);
    read("CCV_SIM_ARCH", controls.architecture);
    read("CCV_SIM_FAIL_CALL", controls.failCall);
    const char *text = std::getenv("CCV_SIM_ORDER");
    std::string order = text ? text : "forward";
    isUsable = order == "forward" || order == "reverse" || order == "shuffled";
    if (order != "forward")
      controls.order = order == "reverse" ? Order::Reverse : Order::Shuffled;
  }

  Result getFault() const {
    if (controls.fault.empty())
      return success;
    return controls.fault.find("misaligned") == 0 ? misalignedAddress
                                                  : illegalAddress;
  }

  Result synchronize() {
    try {
      for (const auto &step : std::exchange(pending, {}))
        step();
    } catch (const std::runtime_error &error) {
      controls.fault = error.what();
      std::fprintf(stderr, "cuda-sim: %s\n", error.what());
    }
    return getFault();
  }

  void enqueue(Stream stream, std::function<void()> step) {
    (stream && stream->captured ? *stream->captured : pending)
        .push_back(std::move(step));
  }

  std::mutex mutex;
  Controls controls;
  Memory memory;
  Work pending;
  CUctx_st context;
  int64_t numCalls = 0;
  int numCapturing = 0;
  bool isUsable = true, isInitialized = false;
};

/// What a call needs, each including those before it.
enum class Needs : uint8_t { Nothing, Init, Context, NoCapture, Idle };

} // namespace

/// Never destroyed, since programs free things from their own destructors.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
static Device &device = *new Device();
static thread_local int contextDepth = 0;

template <typename Body>
static Result enter(Needs needs, Body body) {
  std::scoped_lock lock(device.mutex);
  if (++device.numCalls == device.controls.failCall) {
    std::fputs("cuda-sim: failing this call on purpose\n", stderr);
    return unknown;
  }
  if (needs >= Needs::Init && !device.isInitialized)
    return notInitialized;
  if (needs >= Needs::Context && contextDepth == 0)
    return invalidContext;
  if (needs >= Needs::NoCapture && device.numCapturing > 0)
    return captureUnsupported;
  if (needs >= Needs::Idle)
    device.synchronize();
  if (needs >= Needs::Context && device.getFault() != success)
    return device.getFault();
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return success;
  } else {
    return body();
  }
}

template <typename T>
static Result create(T **handle) {
  return enter(Needs::Context, [&] { *handle = new T(); });
}

template <typename T>
static Result destroy(T *handle) {
  return enter(Needs::Context, [&] { delete handle; });
}

static Result allocate(Pointer *pointer, size_t bytes, bool isManaged) {
  return enter(Needs::NoCapture, [&] {
    if (bytes == 0)
      return invalidValue;
    *pointer = device.memory.allocate(bytes, isManaged);
    return *pointer ? success : outOfMemory;
  });
}

static Result copy(void *to, const void *from, size_t bytes) {
  if (!to || !from)
    return invalidValue;
  std::memcpy(to, from, bytes);
  return success;
}

Controls *ccvSimGetControls() { return &device.controls; }

// NOLINTBEGIN(readability-identifier-naming): the names are the driver's.

Result cuInit(unsigned) {
  return enter(Needs::Nothing, [] {
    device.isInitialized = device.isUsable;
    return device.isUsable ? success : invalidValue;
  });
}

Result cuGetErrorName(Result result, const char **name) {
  for (auto [known, text] :
       {std::pair{invalidValue, "CUDA_ERROR_INVALID_VALUE"},
        {outOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
        {notInitialized, "CUDA_ERROR_NOT_INITIALIZED"},
        {invalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
        {invalidPTX, "CUDA_ERROR_INVALID_PTX"},
        {notFound, "CUDA_ERROR_NOT_FOUND"},
        {illegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS"},
        {misalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS"},
        {Result::NotSupported, "CUDA_ERROR_NOT_SUPPORTED"},
        {captureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"},
        {unknown, "CUDA_ERROR_UNKNOWN"}})
    if (result == known) {
      *name = text;
      return success;
    }
  return invalidValue;
}

Result cuDeviceGet(int *handle, int ordinal) {
  return enter(Needs::Init, [&] {
    *handle = 0;
    return ordinal == 0 ? success : invalidValue;
  });
}

Result cuDeviceGetAttribute(int *value, Attribute attribute, int) {
  return enter(Needs::Init, [&] {
    switch (attribute) {
    case Attribute::L2CacheSize:
      *value = 0;
      return success;
    case Attribute::ComputeCapabilityMajor:
      *value = device.controls.architecture / 10;
      return success;
    case Attribute::ComputeCapabilityMinor:
      *value = device.controls.architecture % 10;
      return success;
    }
    return invalidValue;
  });
}

Result cuDeviceGetName(char *name, int size, int) {
  return enter(Needs::Init, [&] {
    std::snprintf(name, size, "ccv PTX simulator (not a GPU)");
  });
}

Result cuDevicePrimaryCtxRetain(Context *context, int) {
  return enter(Needs::Init, [&] { *context = &device.context; });
}

Result cuDevicePrimaryCtxRelease_v2(int) {
  return enter(Needs::Init, [] {
    if (!device.memory.empty())
      std::fputs("cuda-sim: memory or a module was leaked\n", stderr);
  });
}

Result cuCtxPushCurrent_v2(Context context) {
  return enter(Needs::Init, [&] {
    if (context != &device.context)
      return invalidContext;
    ++contextDepth;
    return success;
  });
}

Result cuCtxPopCurrent_v2(Context *context) {
  return enter(Needs::Init, [&] {
    if (contextDepth == 0)
      return invalidContext;
    --contextDepth;
    *context = &device.context;
    return success;
  });
}

Result cuCtxGetCurrent(Context *context) {
  return enter(Needs::Init, [&] {
    *context = contextDepth > 0 ? &device.context : nullptr;
  });
}

Result cuCtxGetDevice(int *handle) {
  return enter(Needs::Context, [&] { *handle = 0; });
}

Result cuCtxSynchronize() {
  return enter(Needs::Idle, [] {});
}

Result cuModuleLoadDataEx(Module *module, const void *image, unsigned count,
                          JITOption *options, void **values) {
  return enter(Needs::NoCapture, [&] {
    std::map<JITOption, void *> given;
    for (unsigned i = 0; i < count; ++i)
      given[options[i]] = values[i];
    try {
      Program program = Program::parse(static_cast<const char *>(image));
      if (program.architecture > device.controls.architecture)
        throw std::runtime_error("the target is newer than the device");
      for (const auto &[name, slot] : program.globals) {
        program.values[slot] = device.memory.allocate(4, /*isManaged=*/false);
        std::memset(device.memory.translate(program.values[slot], 4), 0, 4);
      }
      *module = new CUmod_st{{std::move(program)}};
      return success;
    } catch (const std::runtime_error &error) {
      std::snprintf(static_cast<char *>(given[JITOption::ErrorLog]),
                    reinterpret_cast<size_t>(given[JITOption::ErrorLogSize]),
                    "%s", error.what());
      return invalidPTX;
    }
  });
}

Result cuModuleUnload(Module module) {
  return enter(Needs::Idle, [&] {
    for (const auto &[name, slot] : module->kernel.globals)
      device.memory.free(module->kernel.values[slot]);
    delete module;
  });
}

Result cuModuleGetFunction(Function *function, Module module,
                           const char *name) {
  return enter(Needs::Context, [&] {
    *function = &module->kernel;
    return module->kernel.kernelName == name ? success : notFound;
  });
}

Result cuModuleGetGlobal_v2(Pointer *pointer, size_t *bytes, Module module,
                            const char *name) {
  return enter(Needs::Context, [&] {
    auto found = module->kernel.globals.find(name);
    if (found == module->kernel.globals.end())
      return notFound;
    *pointer = module->kernel.values[found->second];
    if (bytes)
      *bytes = 4;
    return success;
  });
}

Result cuLaunchKernel(Function kernel, unsigned gridX, unsigned gridY,
                      unsigned gridZ, unsigned blockX, unsigned blockY,
                      unsigned blockZ, unsigned sharedBytes, Stream stream,
                      void **parameters, void **extra) {
  return enter(Needs::Context, [&] {
    auto isWithin = [](unsigned size, unsigned limit) {
      return size >= 1 && size <= limit;
    };
    if (!isWithin(gridX, INT32_MAX) || !isWithin(gridY, 65535) ||
        !isWithin(gridZ, 65535) || !isWithin(blockX, kernel->maxThreads))
      return invalidValue;
    if (blockY != 1 || blockZ != 1 || sharedBytes != 0 || extra)
      return Result::NotSupported;

    Launch launch{kernel, {gridX, gridY, gridZ}, blockX};
    launch.arguments.resize(kernel->parameters.size());
    for (size_t i = 0; i < launch.arguments.size(); ++i)
      std::memcpy(&launch.arguments[i], parameters[i], sizeof(uint64_t));
    device.enqueue(stream,
                   [launch] { run(launch, device.memory, device.controls); });
    return success;
  });
}

Result cuMemAlloc_v2(Pointer *pointer, size_t bytes) {
  return allocate(pointer, bytes, /*isManaged=*/false);
}

Result cuMemAllocManaged(Pointer *pointer, size_t bytes, unsigned) {
  return allocate(pointer, bytes, /*isManaged=*/true);
}

Result cuMemFree_v2(Pointer pointer) {
  return enter(Needs::Idle, [&] {
    return device.memory.free(pointer) ? success : invalidValue;
  });
}

Result cuMemcpyHtoD_v2(Pointer to, const void *from, size_t bytes) {
  return enter(Needs::Idle, [&] {
    return copy(device.memory.translate(to, bytes), from, bytes);
  });
}

Result cuMemcpyDtoH_v2(void *to, Pointer from, size_t bytes) {
  return enter(Needs::Idle, [&] {
    return copy(to, device.memory.translate(from, bytes), bytes);
  });
}

Result cuMemcpyDtoDAsync_v2(Pointer to, Pointer from, size_t bytes,
                            Stream stream) {
  return enter(Needs::Context, [&] {
    char *target = device.memory.translate(to, bytes);
    char *source = device.memory.translate(from, bytes);
    if (!target || !source)
      return invalidValue;
    device.enqueue(stream, [=] { std::memcpy(target, source, bytes); });
    return success;
  });
}

Result cuStreamCreate(Stream *stream, unsigned) { return create(stream); }
Result cuStreamDestroy_v2(Stream stream) { return destroy(stream); }

Result cuStreamBeginCapture_v2(Stream stream, CaptureMode) {
  return enter(Needs::Context, [&] {
    if (!stream || stream->captured)
      return captureUnsupported;
    stream->captured.emplace();
    ++device.numCapturing;
    return success;
  });
}

Result cuStreamEndCapture(Stream stream, Graph *graph) {
  return enter(Needs::Context, [&] {
    if (!stream || !stream->captured)
      return invalidValue;
    *graph = new CUgraph_st{*std::exchange(stream->captured, std::nullopt)};
    --device.numCapturing;
    return success;
  });
}

Result cuGraphInstantiateWithFlags(GraphExec *exec, Graph graph,
                                   unsigned long long) {
  return enter(Needs::Context, [&] { *exec = new CUgraphExec_st{*graph}; });
}

Result cuGraphLaunch(GraphExec exec, Stream stream) {
  return enter(Needs::Context, [&] {
    for (const auto &step : exec->work)
      device.enqueue(stream, step);
  });
}

Result cuGraphDestroy(Graph graph) { return destroy(graph); }
Result cuGraphExecDestroy(GraphExec exec) { return destroy(exec); }
Result cuEventCreate(Event *event, unsigned) { return create(event); }
Result cuEventDestroy_v2(Event event) { return destroy(event); }

Result cuEventRecord(Event, Stream) {
  return enter(Needs::Context, [] {});
}

/// An interpreter's time says nothing about a GPU's.
Result cuEventElapsedTime(float *, Event, Event) {
  return enter(Needs::Context, [] { return Result::NotSupported; });
}

// NOLINTEND(readability-identifier-naming)
