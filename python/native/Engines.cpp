//===- Engines.cpp - An engine for each device ----------------------------===//

#include "Engines.h"
#include "ccv/Runtime/CBoundary.h"
#include "ccv/Support/CacheFolder.h"

#include <atomic>
#include <cstring>

#include <pthread.h>
#include <unistd.h>

using namespace ccv::python;

/// The GIL guards it.
static std::map<int, CcvEngine *> engines;
static std::atomic<int> numCallsRunning = 0;

void ccv::python::initializeEngines() {
  // A daemon thread may still be compiling when LLVM's destructors would run.
  Py_AtExit([] {
    while (numCallsRunning > 0)
      usleep(1000);
  });
  pthread_atfork(nullptr, nullptr, [] { numCallsRunning = 0; });
}

static void raiseUnlessSuccess(CcvStatus status, const char *message) {
  if (status == CcvSuccess)
    return;
  // A callback has raised this, and so caused the failure.
  if (PyErr_Occurred())
    throw nb::python_error();
  PyObject *type = PyExc_RuntimeError;
  if (status == CcvInvalidValue)
    type = PyExc_ValueError;
  if (status == CcvInvalidType)
    type = PyExc_TypeError;
  if (status == CcvOutOfMemory)
    type = PyExc_MemoryError;
  // This decodes leniently, as a message that was cut short needs.
  PyErr_Format(type, "%s", message);
  throw nb::python_error();
}

void ccv::python::raiseOnFailure(const Status &status) {
  CcvMessage message;
  raiseUnlessSuccess(report(status, message), message);
}

CcvEngine *ccv::python::getEngine(int device) {
  if (auto found = engines.find(device); found != engines.end())
    return found->second;
  std::string folder = getCacheFolder();
  CcvEngineOptions options = {sizeof(options),
                              device == host ? CcvCPU : CcvCUDA, device};
  options.cacheFolder = folder.c_str();
  CcvEngine *engine = nullptr;
  CcvMessage message;
  raiseUnlessSuccess(ccvCreateEngine(&options, &engine, message), message);
  return engines[device] = engine;
}

std::map<int, CcvEngine *> ccv::python::listEngines() { return engines; }

/// An interpreter that is exiting ends a daemon thread by unwinding it. The
/// frames above would release Python objects without the GIL.
template <typename Fn>
static void stayIfEnded(Fn usePython) {
  try {
    usePython();
  } catch (...) {
    while (true)
      pause();
  }
}

void ccv::python::callWithGIL(PyThreadState *thread,
                              const std::function<void()> &function) {
  // The exit must not wait for a call that will never go on.
  --numCallsRunning;
  stayIfEnded([&] {
    PyEval_RestoreThread(thread);
    function();
    ++numCallsRunning;
    PyEval_SaveThread();
  });
}

void ccv::python::callWithoutGIL(
    const std::function<CcvStatus(char *message)> &function) {
  CcvMessage message;
  ++numCallsRunning;
  PyThreadState *thread = PyEval_SaveThread();
  CcvStatus status = function(message);
  --numCallsRunning;
  stayIfEnded([&] { PyEval_RestoreThread(thread); });
  raiseUnlessSuccess(status, message);
}
