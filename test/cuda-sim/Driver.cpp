//===- Driver.cpp - The driver API over the interpreter -------------------===//
//
// Two devices, with a context each. A handle or an allocation works only on its
// own device. While a stream is capturing, a call that allocates, waits or uses
// the null stream fails.
//
//===----------------------------------------------------------------------===//

#include "ccv/Runtime/CUDA/Driver.h"
#include "Interpreter.h"
#include "Timeline.h"

#include <cstdio>
#include <cstring>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

using namespace ccv::cuda;
using namespace ccv::sim;

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
struct CUstream_st {
  Context context = nullptr;
  int number = 0;
  /// Whether it and the null stream wait for each other.
  bool isBlocking = true;
  Clock clock;
  std::optional<std::vector<Work>> captured;
};
struct CUctx_st {
  int device = 0;
  CUstream_st nullStream;
  /// These include the work of streams that have been destroyed.
  Clock allWork, blockingWork;
};
struct CUevent_st {
  Clock clock;
};
struct CUfunc_st : Program {
  Context context = nullptr;
};
struct CUmod_st {
  CUfunc_st kernel;
};
struct CUgraph_st {
  std::vector<Work> work;
};
struct CUgraphExec_st : CUgraph_st {};
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

extern "C" {
#define CCV_CUDA_FUNCTION(name, suffix, parameters)                            \
  [[gnu::visibility("default")]] Result name##suffix parameters;
#include "ccv/Runtime/CUDA/DriverAPI.def"
[[gnu::visibility("default")]] Result
cuMemAllocManaged(Pointer *, size_t,
                  unsigned); // NOLINT(readability-identifier-naming)
[[gnu::visibility("default")]] Controls *ccvSimGetControls();
}

static constexpr Result success = Result::Success;
static constexpr Result invalidValue{1}, outOfMemory{2}, notInitialized{3},
    invalidDevice{101}, invalidContext{201}, invalidPTX{218},
    unsupportedPTXVersion{222}, invalidHandle{400}, notFound{500},
    illegalAddress{700}, misalignedAddress{716}, launchFailed{719},
    captureUnsupported{900}, captureImplicit{906}, unknown{999};

namespace {

struct Machine {
  Machine() {
    for (CUctx_st &context : contexts) {
      context.device = numStreams++;
      context.nullStream = {&context, context.device};
    }
    auto read = [](const char *name, auto &number) {
      if (const char *text = std::getenv(name))
        number = std::strtoll(text, nullptr, 10);
    };
    read("CCV_SIM_SEED", controls.seed);
    read("CCV_SIM_ARCH", controls.architecture);
    read("CCV_SIM_MULTIPROCESSORS", controls.multiprocessors);
    read("CCV_SIM_PTX", controls.ptxVersion);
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
    if (controls.fault.find("race") == 0)
      return launchFailed;
    return controls.fault.find("misaligned") == 0 ? misalignedAddress
                                                  : illegalAddress;
  }

  Result waitFor(const Clock &clock) {
    try {
      timeline.waitFor(clock);
    } catch (const std::runtime_error &error) {
      controls.fault = error.what();
      std::fprintf(stderr, "cuda-sim: %s\n", error.what());
    }
    return getFault();
  }

  void enqueue(CUstream_st &stream, Work work) {
    if (stream.captured) {
      stream.captured->push_back(std::move(work));
      return;
    }
    CUctx_st &context = *stream.context;
    if (stream.isBlocking)
      stream.clock.include(&stream == &context.nullStream
                               ? context.blockingWork
                               : context.nullStream.clock);
    timeline.enqueue(stream.number, stream.clock, std::move(work));
    context.allWork.include(stream.clock);
    if (stream.isBlocking)
      context.blockingWork.include(stream.clock);
  }

  std::mutex mutex;
  Controls controls;
  Memory memory;
  Timeline timeline;
  std::array<CUctx_st, 2> contexts;
  int numStreams = 0;
  int64_t numCalls = 0;
  int numCapturing = 0;
  bool isUsable = true, isInitialized = false;
};

/// What a call needs, each including those before it.
enum class Needs : uint8_t { Nothing, Init, Context, NoCapture, Idle };

} // namespace

/// Never destroyed, since programs free things from their own destructors.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
static Machine &machine = *new Machine();
/// An array has no destructor, which would run before those.
static thread_local std::array<Context, 16> contextStack;
static thread_local size_t contextDepth = 0;

static Context getContext() {
  return contextDepth > 0 ? contextStack[contextDepth - 1] : nullptr;
}

template <typename Body>
static Result enter(Needs needs, Body body) {
  std::scoped_lock lock(machine.mutex);
  if (++machine.numCalls == machine.controls.failCall) {
    std::fputs("cuda-sim: failing this call on purpose\n", stderr);
    return unknown;
  }
  if (needs >= Needs::Init && !machine.isInitialized)
    return notInitialized;
  if (needs >= Needs::Context && contextDepth == 0)
    return invalidContext;
  if (needs >= Needs::NoCapture && machine.numCapturing > 0)
    return captureUnsupported;
  if (needs >= Needs::Idle)
    machine.waitFor(getContext()->allWork);
  if (needs >= Needs::Context && machine.getFault() != success)
    return machine.getFault();
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return success;
  } else {
    return body();
  }
}

/// Gives `body` the stream that `handle` stands for, if that may be used.
template <typename Body>
static Result onStream(Needs needs, Stream handle, Body body) {
  return enter(needs, [&] {
    if (!handle && machine.numCapturing > 0)
      return captureImplicit;
    CUstream_st &stream = handle ? *handle : getContext()->nullStream;
    return stream.context == getContext() ? body(stream) : invalidHandle;
  });
}

template <typename T>
static Result destroy(T *handle) {
  return enter(Needs::Context, [&] { delete handle; });
}

static Result allocate(Pointer *pointer, size_t bytes, bool isManaged) {
  return enter(Needs::NoCapture, [&] {
    if (bytes == 0)
      return invalidValue;
    *pointer = machine.memory.allocate(bytes, getContext()->device, isManaged);
    return *pointer ? success : outOfMemory;
  });
}

/// A null pointer stands for the host's side.
static Result enqueueCopy(CUstream_st &stream, Pointer to, Pointer from,
                          size_t bytes, void *target = nullptr,
                          const void *source = nullptr) {
  Footprint footprint;
  if (to) {
    target = machine.memory.translate(to, bytes);
    footprint.push_back({to, to + bytes, /*isWritten=*/true});
  }
  if (from) {
    source = machine.memory.translate(from, bytes);
    footprint.push_back({from, from + bytes});
  }
  if (!target || !source)
    return invalidValue;
  machine.enqueue(stream, [=] {
    std::memcpy(target, source, bytes);
    return footprint;
  });
  return success;
}

static Result copyWithHost(Pointer to, Pointer from, size_t bytes, void *target,
                           const void *source) {
  return onStream(Needs::NoCapture, nullptr, [&](CUstream_st &stream) {
    Result result = enqueueCopy(stream, to, from, bytes, target, source);
    return result == success ? machine.waitFor(stream.clock) : result;
  });
}

Controls *ccvSimGetControls() { return &machine.controls; }

// NOLINTBEGIN(readability-identifier-naming): the names are the driver's.

Result cuInit(unsigned) {
  return enter(Needs::Nothing, [] {
    machine.isInitialized = machine.isUsable;
    return machine.isUsable ? success : invalidValue;
  });
}

Result cuGetErrorName(Result result, const char **name) {
  for (auto [known, text] :
       {std::pair{invalidValue, "CUDA_ERROR_INVALID_VALUE"},
        {outOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
        {notInitialized, "CUDA_ERROR_NOT_INITIALIZED"},
        {invalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
        {invalidPTX, "CUDA_ERROR_INVALID_PTX"},
        {invalidDevice, "CUDA_ERROR_INVALID_DEVICE"},
        {unsupportedPTXVersion, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"},
        {invalidHandle, "CUDA_ERROR_INVALID_HANDLE"},
        {launchFailed, "CUDA_ERROR_LAUNCH_FAILED"},
        {captureImplicit, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT"},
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
    *handle = ordinal;
    return static_cast<size_t>(ordinal) < machine.contexts.size()
               ? success
               : invalidDevice;
  });
}

Result cuDeviceGetAttribute(int *value, Attribute attribute, int) {
  return enter(Needs::Init, [&] {
    switch (attribute) {
    case Attribute::MultiprocessorCount:
      *value = machine.controls.multiprocessors;
      return success;
    case Attribute::L2CacheSize:
      *value = 0;
      return success;
    case Attribute::ComputeCapabilityMajor:
      *value = machine.controls.architecture / 10;
      return success;
    case Attribute::ComputeCapabilityMinor:
      *value = machine.controls.architecture % 10;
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

Result cuDevicePrimaryCtxRetain(Context *context, int device) {
  return enter(Needs::Init, [&] { *context = &machine.contexts.at(device); });
}

Result cuDevicePrimaryCtxRelease_v2(int device) {
  return enter(Needs::Init, [&] {
    if (machine.memory.isUsedBy(device))
      std::fputs("cuda-sim: memory or a module was leaked\n", stderr);
  });
}

Result cuCtxPushCurrent_v2(Context context) {
  return enter(Needs::Init, [&] {
    for (CUctx_st &known : machine.contexts)
      if (context == &known) {
        contextStack.at(contextDepth++) = context;
        return success;
      }
    return invalidContext;
  });
}

Result cuCtxPopCurrent_v2(Context *context) {
  return enter(Needs::Init, [&] {
    if (contextDepth == 0)
      return invalidContext;
    *context = contextStack[--contextDepth];
    return success;
  });
}

Result cuCtxGetCurrent(Context *context) {
  return enter(Needs::Init, [&] { *context = getContext(); });
}

Result cuCtxGetDevice(int *handle) {
  return enter(Needs::Context, [&] { *handle = getContext()->device; });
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
      if (program.architecture > machine.controls.architecture)
        throw std::runtime_error("the target is newer than the device");
      if (program.version > machine.controls.ptxVersion)
        return unsupportedPTXVersion;
      for (const auto &[name, global] : program.globals) {
        Pointer address = machine.memory.allocate(
            global.bytes, getContext()->device, /*isManaged=*/false);
        std::memset(machine.memory.translate(address, global.bytes), 0,
                    global.bytes);
        program.values[global.slot] = address;
      }
      *module = new CUmod_st{{std::move(program), getContext()}};
      ++machine.controls.numModules;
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
    for (const auto &[name, global] : module->kernel.globals)
      machine.memory.free(module->kernel.values[global.slot]);
    delete module;
    --machine.controls.numModules;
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
    *pointer = module->kernel.values[found->second.slot];
    if (bytes)
      *bytes = found->second.bytes;
    return success;
  });
}

Result cuLaunchKernelEx(const LaunchConfig *config, Function kernel,
                        void **parameters, void **extra) {
  return onStream(Needs::Context, config->stream, [&](CUstream_st &stream) {
    if (kernel->context != getContext())
      return invalidHandle;
    auto isWithin = [](unsigned size, unsigned limit) {
      return size >= 1 && size <= limit;
    };
    auto [x, y, z] = config->blocks;
    auto [threads, threadsY, threadsZ] = config->threads;
    if (!isWithin(x, INT32_MAX) || !isWithin(y, 65535) || !isWithin(z, 65535) ||
        !isWithin(threads, kernel->maxThreads))
      return invalidValue;
    if (threadsY != 1 || threadsZ != 1 || config->sharedBytes != 0 || extra)
      return Result::NotSupported;

    Launch launch{kernel, getContext()->device, config->blocks, threads};
    for (unsigned i = 0; i < config->numAttributes; ++i) {
      auto [option, value] = config->attributes[i];
      if (option != LaunchOption::ProgrammaticStreamSerialization ||
          machine.controls.architecture < 90)
        return Result::NotSupported;
      launch.startsEarly = value[0] != 0;
    }
    launch.arguments.resize(kernel->parameters.size());
    for (size_t i = 0; i < launch.arguments.size(); ++i)
      std::memcpy(&launch.arguments[i], parameters[i],
                  kernel->parameterBytes[i]);
    machine.enqueue(stream, [launch] {
      return run(launch, machine.memory, machine.controls);
    });
    return success;
  });
}

Result cuLaunchKernel(Function kernel, unsigned gridX, unsigned gridY,
                      unsigned gridZ, unsigned blockX, unsigned blockY,
                      unsigned blockZ, unsigned sharedBytes, Stream handle,
                      void **parameters, void **extra) {
  LaunchConfig config{
      {gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes, handle};
  return cuLaunchKernelEx(&config, kernel, parameters, extra);
}

Result cuMemAlloc_v2(Pointer *pointer, size_t bytes) {
  return allocate(pointer, bytes, /*isManaged=*/false);
}

Result cuMemAllocManaged(Pointer *pointer, size_t bytes, unsigned) {
  return allocate(pointer, bytes, /*isManaged=*/true);
}

Result cuMemFree_v2(Pointer pointer) {
  return enter(Needs::Idle, [&] {
    return machine.memory.free(pointer) ? success : invalidValue;
  });
}

/// Unlike the real one, a graph keeps the same memory for each of its launches.
Result cuMemAllocAsync(Pointer *pointer, size_t bytes, Stream handle) {
  return onStream(Needs::Context, handle, [&](CUstream_st &) {
    *pointer = machine.memory.allocate(bytes, getContext()->device,
                                       /*isManaged=*/false);
    return *pointer ? success : outOfMemory;
  });
}

/// The memory goes once the stream gets here, or with the graph.
Result cuMemFreeAsync(Pointer pointer, Stream handle) {
  return onStream(Needs::Context, handle, [&](CUstream_st &stream) {
    const Allocation *found = machine.memory.find(pointer, 0);
    if (!found || found->address != pointer)
      return invalidValue;
    std::shared_ptr<void> owner(
        nullptr, [pointer](void *) { machine.memory.free(pointer); });
    Extent all{pointer, pointer + found->size, /*isWritten=*/true};
    machine.enqueue(stream, [owner, all] { return Footprint{all}; });
    return success;
  });
}

Result cuMemHostAlloc(void **pointer, size_t bytes, unsigned) {
  Pointer address = 0;
  Result result = allocate(&address, bytes, /*isManaged=*/true);
  *pointer = reinterpret_cast<void *>(address);
  return result;
}

Result cuMemFreeHost(void *pointer) {
  return cuMemFree_v2(reinterpret_cast<Pointer>(pointer));
}

Result cuMemcpyHtoD_v2(Pointer to, const void *from, size_t bytes) {
  return copyWithHost(to, 0, bytes, nullptr, from);
}

Result cuMemcpyDtoH_v2(void *to, Pointer from, size_t bytes) {
  return copyWithHost(0, from, bytes, to, nullptr);
}

Result cuMemcpyDtoDAsync_v2(Pointer to, Pointer from, size_t bytes,
                            Stream handle) {
  return onStream(Needs::Context, handle, [&](CUstream_st &stream) {
    return enqueueCopy(stream, to, from, bytes);
  });
}

/// As with pageable memory, the host's side is read before this returns.
Result cuMemcpyAsync(Pointer to, Pointer from, size_t bytes, Stream handle) {
  return onStream(Needs::Context, handle, [&](CUstream_st &stream) {
    if (!machine.memory.find(to, 0))
      return enqueueCopy(stream, 0, from, bytes, reinterpret_cast<void *>(to));
    if (machine.memory.find(from, 0))
      return enqueueCopy(stream, to, from, bytes);
    auto staged = std::make_shared<std::string>(
        reinterpret_cast<const char *>(from), bytes);
    Result result = enqueueCopy(stream, to, 0, bytes, nullptr, staged->data());
    machine.enqueue(stream, [staged] { return Footprint(); });
    return result;
  });
}

Result cuStreamCreate(Stream *stream, unsigned flags) {
  return enter(Needs::Context, [&] {
    *stream = new CUstream_st{getContext(), machine.numStreams++,
                              /*isBlocking=*/flags == 0};
  });
}

Result cuStreamDestroy_v2(Stream stream) { return destroy(stream); }

Result cuStreamSynchronize(Stream handle) {
  return onStream(Needs::NoCapture, handle, [](CUstream_st &stream) {
    return machine.waitFor(stream.clock);
  });
}

Result cuStreamWaitEvent(Stream handle, Event event, unsigned) {
  return onStream(Needs::NoCapture, handle, [&](CUstream_st &stream) {
    stream.clock.include(event->clock);
    return success;
  });
}

Result cuStreamBeginCapture_v2(Stream stream, CaptureMode) {
  return enter(Needs::Context, [&] {
    if (!stream || stream->captured)
      return captureUnsupported;
    stream->captured.emplace();
    ++machine.numCapturing;
    return success;
  });
}

Result cuStreamEndCapture(Stream stream, Graph *graph) {
  return enter(Needs::Context, [&] {
    if (!stream || !stream->captured)
      return invalidValue;
    *graph = new CUgraph_st{*std::exchange(stream->captured, std::nullopt)};
    --machine.numCapturing;
    return success;
  });
}

Result cuStreamIsCapturing(Stream handle, CaptureStatus *status) {
  return onStream(Needs::Context, handle, [&](CUstream_st &stream) {
    *status = stream.captured ? CaptureStatus::Active : CaptureStatus::None;
    return success;
  });
}

Result cuGraphInstantiateWithFlags(GraphExec *exec, Graph graph,
                                   unsigned long long) {
  return enter(Needs::Context, [&] { *exec = new CUgraphExec_st{*graph}; });
}

Result cuGraphLaunch(GraphExec exec, Stream handle) {
  return onStream(Needs::Context, handle, [&](CUstream_st &stream) {
    for (const Work &work : exec->work)
      machine.enqueue(stream, work);
    return success;
  });
}

Result cuGraphDestroy(Graph graph) { return destroy(graph); }
Result cuGraphExecDestroy(GraphExec exec) { return destroy(exec); }
Result cuEventCreate(Event *event, unsigned) {
  return enter(Needs::Context, [&] { *event = new CUevent_st(); });
}

Result cuEventDestroy_v2(Event event) { return destroy(event); }

Result cuEventRecord(Event event, Stream handle) {
  return onStream(Needs::NoCapture, handle, [&](CUstream_st &stream) {
    event->clock = stream.clock;
    return success;
  });
}

/// An interpreter's time says nothing about a GPU's.
Result cuEventElapsedTime(float *, Event, Event) {
  return enter(Needs::Context, [] { return Result::NotSupported; });
}

// NOLINTEND(readability-identifier-naming)
