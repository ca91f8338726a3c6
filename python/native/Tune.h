//===- Tune.h - The tuner, with progress and Ctrl-C -------------*- C++ -*-===//

#ifndef CCV_PYTHON_NATIVE_TUNE_H
#define CCV_PYTHON_NATIVE_TUNE_H

#include "Engines.h"

namespace ccv::python {

/// See Op.tune in _native.pyi.
nb::object tuneKernel(CcvEngine *engine, const CcvCall &call, double timeLimit,
                      nb::handle progress);

} // namespace ccv::python

#endif // CCV_PYTHON_NATIVE_TUNE_H
