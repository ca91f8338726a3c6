//===- Torch.cpp - PyTorch's tensors and threads --------------------------===//

#include "Torch.h"
#include "TorchShims.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <optional>
#include <sstream>
#include <string_view>

#include <dlfcn.h>
#include <pthread.h>

using namespace ccv::python;

namespace {

/// What is used of the `torch` module. The references are never given back.
struct Torch {
  nb::handle tensor, parameter;
  nb::handle requiresGrad, isMeta, dtype, isNegated;
  nb::handle newEmptyStrided, incrementVersion, isGradEnabled;
  /// Private, and so null if PyTorch drops it.
  nb::handle emptyStridedCPU;
  const ExchangeAPI *exchange;
};

/// The private names that tell whether anything watches a call. Without all of
/// them, every call goes through the dispatcher, which knows.
struct Watchers {
  nb::handle isTracing, hasTransform, countDispatchModes;
  nb::handle hasFunctionMode, countFunctionModes, getFunctionMode;
  nb::handle forwardAD, dualLevel;
};

/// The entry points of the OpenMP runtime that PyTorch has loaded.
struct OpenMP {
  void (*parallel)(void (*)(void *), void *, unsigned, unsigned);
  int (*getThread)(), (*getNumThreads)(), (*getMaxThreads)();
};

} // namespace

static Torch torch;
static std::optional<Watchers> watchers;
static OpenMP openMP;

static void findOpenMP(void *library) {
  auto find = [&](auto &function, const char *name) {
    function = reinterpret_cast<std::decay_t<decltype(function)>>(
        dlsym(library, name));
    return function != nullptr;
  };
  if (!find(openMP.getThread, "omp_get_thread_num") ||
      !find(openMP.getNumThreads, "omp_get_num_threads") ||
      !find(openMP.getMaxThreads, "omp_get_max_threads"))
    return;
  find(openMP.parallel, "GOMP_parallel");
}

/// Whether the process was forked before this module was loaded, and has run no
/// new program since. Linux keeps that as PF_FORKNOEXEC in the ninth field.
static bool wasForkedEarlier() noexcept {
  constexpr unsigned forkedWithoutExec = 0x40;
  std::string text;
  std::getline(std::ifstream("/proc/self/stat"), text, '\0');
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  for (int field = 3; field < 9; ++field)
    fields >> text;
  unsigned flags = 0;
  return !(fields >> flags) || (flags & forkedWithoutExec) != 0;
}

/// In a forked child, OpenMP would wait for threads that are not there.
static bool isForked = wasForkedEarlier();
[[maybe_unused]] static const int forkHandler =
    pthread_atfork(nullptr, nullptr, [] { isForked = true; });

/// Returns null if any name on the path is missing.
static nb::handle find(nb::handle module,
                       std::initializer_list<const char *> path) {
  nb::object found = nb::borrow(module);
  for (const char *name : path) {
    if (!nb::hasattr(found, name))
      return {};
    found = found.attr(name);
  }
  return found.release();
}

static void findWatchers(nb::handle module) {
  bool hasAll = true;
  auto findInCore = [&](const char *name) {
    nb::handle function = find(module, {"_C", name});
    hasAll &= function.is_valid();
    return function;
  };
  Watchers found = {findInCore("_is_tracing"),
                    findInCore("_are_functorch_transforms_active"),
                    findInCore("_len_torch_dispatch_stack"),
                    findInCore("_is_torch_function_mode_enabled"),
                    findInCore("_len_torch_function_stack"),
                    findInCore("_get_function_stack_at"),
                    find(module, {"autograd", "forward_ad"}),
                    PyUnicode_InternFromString("_current_level")};
  if (hasAll && nb::hasattr(found.forwardAD, found.dualLevel))
    watchers = found;
}

static bool loadTorch() {
  nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (!module || !nb::hasattr(module, "nn"))
    return false;
  auto keep = [](const nb::object &object) { return object.inc_ref(); };
  nb::object tensor = module.attr("Tensor");
  // The public name is a wrapper around the private one.
  nb::handle incrementVersion = find(module, {"_C", "_increment_version"});
  if (!incrementVersion)
    incrementVersion =
        keep(module.attr("autograd").attr("graph").attr("increment_version"));
  torch = {keep(tensor),
           keep(module.attr("nn").attr("Parameter")),
           PyUnicode_InternFromString("requires_grad"),
           PyUnicode_InternFromString("is_meta"),
           PyUnicode_InternFromString("dtype"),
           keep(tensor.attr("is_neg")),
           keep(tensor.attr("new_empty_strided")),
           incrementVersion,
           keep(module.attr("is_grad_enabled")),
           find(module, {"_C", "_dynamo", "guards", "_empty_strided_cpu"}),
           ExchangeAPI::find(tensor)};
  findWatchers(module);
  if (void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD)) {
    findOpenMP(library);
    findTorchShims(library);
  }
  return true;
}

bool ccv::python::isTorch(nb::handle object) {
  return (torch.tensor || loadTorch()) &&
         PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject *>(
                                              torch.tensor.ptr()));
}

static bool isTrue(nb::handle result) { return result.is(Py_True); }

/// torch.set_default_device is a mode too, but means nothing to ccv's ops.
static bool hasFunctionMode() {
  if (!isTrue(watchers->hasFunctionMode()))
    return false;
  return nb::cast<int>(watchers->countFunctionModes()) > 1 ||
         nb::inst_name(watchers->getFunctionMode(0)).c_str() !=
             std::string_view("torch.utils._device.DeviceContext");
}

static bool isUnderTransform() {
  const Watchers &ask = *watchers;
  return isTrue(ask.isTracing()) || isTrue(ask.hasTransform()) ||
         nb::cast<int>(ask.countDispatchModes()) > 0 || hasFunctionMode() ||
         nb::cast<int>(nb::getattr(ask.forwardAD, ask.dualLevel)) >= 0;
}

static bool isOrdinary(nb::handle tensor) {
  return (tensor.type().is(torch.tensor) ||
          tensor.type().is(torch.parameter)) &&
         !isTrue(torch.isNegated(tensor));
}

bool ccv::python::needsDispatcher(const nb::tuple &arguments) {
  if (!isTorch(arguments[0]))
    return false;
  if (!watchers || isUnderTransform())
    return true;
  bool recordsGradients = isTrue(torch.isGradEnabled());
  for (nb::handle value : arguments)
    if (!value.is_none() && isTorch(value) &&
        (!isOrdinary(value) ||
         (recordsGradients && isTrue(nb::getattr(value, torch.requiresGrad)))))
      return true;
  return isTrue(nb::getattr(arguments[0], torch.isMeta));
}

/// A backward pass can be given wrappers of the plain type that have none.
static bool hasData(nb::handle tensor) {
  nb::dlpack::dltensor view;
  if (getTorchExchangeAPI().exportBorrowed(tensor.ptr(), &view) == 0)
    return view.data != nullptr ||
           std::count(view.shape, view.shape + view.ndim, 0) > 0;
  PyErr_Clear();
  return false;
}

bool ccv::python::needsOnlyAutograd(const nb::tuple &arguments) {
  if (!isTorch(arguments[0]) || !watchers || isUnderTransform() ||
      isTrue(nb::getattr(arguments[0], torch.isMeta)))
    return false;
  for (nb::handle value : arguments)
    if (!value.is_none() && !nb::isinstance<nb::int_>(value) &&
        !nb::isinstance<nb::str>(value) &&
        !(isOrdinary(value) && hasData(value)))
      return false;
  return true;
}

bool ccv::python::areAllInMemory(const nb::tuple &arguments) {
  for (nb::handle value : arguments)
    if (!value.is_none() && isTorch(value) &&
        (!isOrdinary(value) || isTrue(nb::getattr(value, torch.isMeta))))
      return false;
  return true;
}

void ccv::python::checkWithoutDispatcher(nb::handle tensor,
                                         const Parameter &parameter) {
  if (isTrue(torch.isNegated(tensor)))
    parameter.refuseType("a negated view; call resolve_neg()");
  if (watchers && isUnderTransform())
    parameter.refuseType("a tensor under one of PyTorch's transforms, in a "
                         "call whose first operand is no tensor");
}

const ExchangeAPI &ccv::python::getTorchExchangeAPI() {
  if (!torch.exchange || !torch.exchange->exportBorrowed)
    nb::raise("ccv needs PyTorch 2.10 or later");
  return *torch.exchange;
}

void ccv::python::importTorch(Array &array, const Parameter &parameter) {
  nb::dlpack::dltensor tensor;
  if (getTorchExchangeAPI().exportBorrowed(array.object.ptr(), &tensor) == 0)
    return importTensor(array, tensor, parameter);
  nb::python_error error;
  if (isTrue(nb::getattr(array.object, torch.isMeta)))
    parameter.refuseMemory("data", "a tensor on the meta device");
  nb::raise_from(error, PyExc_BufferError,
                 "memory: %s: expected a dense tensor", parameter.name);
}

static nb::object allocateStrided(const Array &like, Shape shape,
                                  Shape strides) {
  if (like.device == host) {
    if (nb::object tensor = allocateWithTorchShims(
            static_cast<CcvType>(like.view.type), shape, strides))
      return tensor;
    // Inductor's code allocates with this, which takes half the time.
    if (torch.emptyStridedCPU)
      return torch.emptyStridedCPU(toTuple(shape), toTuple(strides),
                                   nb::getattr(like.object, torch.dtype));
  }
  // A tensor from DLPack's allocator has foreign storage, which neither
  // record_stream nor a CUDA graph's pool knows.
  return torch.newEmptyStrided(like.object, toTuple(shape), toTuple(strides));
}

nb::object ccv::python::allocateTorch(const Array &like, Shape shape,
                                      bool isTransposed) {
  const int64_t *size = shape.begin();
  if (isTransposed && shape.size() == 3)
    return allocateStrided(like, shape, {size[1] * size[2], 1, size[1]});
  if (isTransposed)
    return allocateStrided(like, shape, {1, size[0]});
  if (shape.size() == 2)
    return allocateStrided(like, shape, {size[1], 1});
  return allocateStrided(like, shape, {size[1] * size[2], size[2], 1});
}

void ccv::python::markWritten(const nb::tuple &tensors) {
  torch.incrementVersion(tensors);
}

static void runOnOpenMP(void *context, CcvTask task, void *closure,
                        int64_t count) {
  struct Job {
    CcvTask task;
    void *closure;
    int64_t count;
    std::atomic<int64_t> numTaken;
  } job{task, closure, count, 0};
  // A thread's first item is always the same, and may still be in its cache.
  auto runShare = [](void *data) {
    Job &job = *static_cast<Job *>(data);
    for (int64_t item = openMP.getThread(); item < job.count;
         item = openMP.getNumThreads() + job.numTaken++)
      job.task(job.closure, item);
  };
  // A team of another size than PyTorch's makes OpenMP end or start threads.
  openMP.parallel(runShare, &job, /*threads=*/0, /*flags=*/0);
}

void ccv::python::useTorchThreads(CcvCall &call) {
  if (!openMP.parallel)
    return;
  if (call.numThreads == 0)
    call.numThreads = std::min(openMP.getMaxThreads(), 1024);
  if (call.numThreads > 1 && call.numThreads == openMP.getMaxThreads() &&
      !isForked)
    call.parallelFor = runOnOpenMP;
}
