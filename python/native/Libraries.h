//===- Libraries.h - Hand an array to its library's code --------*- C++ -*-===//

#ifndef CCV_PYTHON_NATIVE_LIBRARIES_H
#define CCV_PYTHON_NATIVE_LIBRARIES_H

#include "GPU.h"

namespace ccv::python {

/// Views `source`. On a GPU, the data is then ready on `stream`.
void importArray(Array &array, nb::handle source, const Parameter &parameter,
                 CallStream &stream);

/// These make `array` a new one with the device and type of `like`. If it
/// `isTransposed`, its last two dimensions change places in memory.
void allocateArray(Array &array, const Array &like, Shape shape,
                   bool isTransposed, CallStream &stream);
void allocateZeros(Array &array, const Array &like, Shape shape,
                   CallStream &stream);

/// The same for a result that no kernel is given, so it may get no view.
void allocateUnused(Array &array, const Array &like, Shape shape,
                    CallStream &stream);

/// Makes `array.object` the output as written, and if new, one of `like`'s
/// library.
void finishArray(Array &array, const Array &like);

} // namespace ccv::python

#endif // CCV_PYTHON_NATIVE_LIBRARIES_H
