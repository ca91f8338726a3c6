//===- TorchShims.h - PyTorch's stable C functions --------------*- C++ -*-===//
//
// They allocate a tensor sooner than a call through Python does. Versions
// before 2.14 lack one, and then none is used.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_PYTHON_NATIVE_TORCHSHIMS_H
#define CCV_PYTHON_NATIVE_TORCHSHIMS_H

#include "Array.h"

namespace ccv::python {

/// `library` is the loaded libtorch_cpu.
void findTorchShims(void *library);

/// Returns a new tensor on the CPU, or null to leave that to Python.
nb::object allocateWithTorchShims(CcvType type, Shape shape, Shape strides);

} // namespace ccv::python

#endif // CCV_PYTHON_NATIVE_TORCHSHIMS_H
