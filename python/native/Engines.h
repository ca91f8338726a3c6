//===- Engines.h - An engine for each device --------------------*- C++ -*-===//

#ifndef CCV_PYTHON_NATIVE_ENGINES_H
#define CCV_PYTHON_NATIVE_ENGINES_H

#include "Array.h"
#include "ccv-c/Engine.h"
#include "ccv/Contract/Status.h"

#include <functional>
#include <map>

namespace ccv::python {

void initializeEngines();

/// Creates it on first use. It lives until the process ends.
CcvEngine *getEngine(int device);

/// Those that exist so far, by device.
std::map<int, CcvEngine *> listEngines();

/// Calls a function of the C API without the GIL, and raises what it reports.
void callWithoutGIL(const std::function<CcvStatus(char *message)> &function);

/// Calls `function`, which must not throw, with the GIL that callWithoutGIL has
/// taken from `thread`.
void callWithGIL(PyThreadState *thread, const std::function<void()> &function);

void raiseOnFailure(const Status &status);

} // namespace ccv::python

#endif // CCV_PYTHON_NATIVE_ENGINES_H
