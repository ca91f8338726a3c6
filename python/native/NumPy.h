//===- NumPy.h - NumPy's arrays ---------------------------------*- C++ -*-===//
//
// They go through NumPy's own C API, since neither DLPack nor the buffer
// protocol can carry the bfloat16 of ml_dtypes.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_PYTHON_NATIVE_NUMPY_H
#define CCV_PYTHON_NATIVE_NUMPY_H

#include "Array.h"

namespace ccv::python {

void initializeNumPy();

bool isNumPy(nb::handle object);
void importNumPy(Array &array, const Parameter &parameter);
nb::object allocateNumPy(const Array &like, Shape shape);

/// Writes some slots of a pool back from its aligned copy. Other threads may
/// have written the rest meanwhile.
void copySlotsBack(const Array &pool, const std::vector<int32_t> &slots);

} // namespace ccv::python

#endif // CCV_PYTHON_NATIVE_NUMPY_H
