//===- Tune.cpp - The tuner, with progress and Ctrl-C ---------------------===//

#include "Tune.h"

using namespace ccv::python;

namespace {

struct Caller {
  PyThreadState *thread;
  PyObject *progress;
};

} // namespace

/// What `progress` or a signal's handler raises stays set on the thread.
static int reportProgress(void *context, int64_t done, int64_t total) {
  const Caller &caller = *static_cast<const Caller *>(context);
  bool goesOn = false;
  callWithGIL(caller.thread, [&] {
    if (PyErr_CheckSignals() != 0)
      return;
    PyObject *result = PyObject_CallFunction(caller.progress, "LL",
                                             static_cast<long long>(done),
                                             static_cast<long long>(total));
    goesOn = result != nullptr;
    Py_XDECREF(result);
  });
  return goesOn;
}

nb::object ccv::python::tuneKernel(CcvEngine *engine, const CcvCall &call,
                                   double timeLimit, nb::handle progress) {
  Caller caller = {PyThreadState_Get(), progress.ptr()};
  CcvTuning tuning = {sizeof(tuning), timeLimit, reportProgress, &caller};
  callWithoutGIL(
      [&](char *message) { return ccvTune(engine, &call, &tuning, message); });
  return nb::make_tuple(nb::str(tuning.schedule), tuning.seconds,
                        tuning.defaultSeconds, tuning.isOnDisk != 0);
}
