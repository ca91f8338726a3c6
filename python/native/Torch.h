//===- Torch.h - PyTorch's tensors and threads ------------------*- C++ -*-===//
//
// Nothing here is linked with PyTorch, or imports it.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_PYTHON_NATIVE_TORCH_H
#define CCV_PYTHON_NATIVE_TORCH_H

#include "DLPack.h"

namespace ccv::python {

bool isTorch(nb::handle object);

/// Whether a call on these arguments must go through PyTorch's dispatcher. It
/// need not if each tensor is no more than its memory, and nothing is watching.
bool needsDispatcher(const nb::tuple &arguments);

/// Whether the dispatcher would do nothing for such a call but have autograd
/// record it, if that.
bool needsOnlyAutograd(const nb::tuple &arguments);

/// Whether each tensor among these has memory of its own that can be viewed.
/// The caller rules out those of torch.func, whose type is the plain one.
bool areAllInMemory(const nb::tuple &arguments);

// The rest is for use once isTorch has been true.

const ExchangeAPI &getTorchExchangeAPI();
void importTorch(Array &array, const Parameter &parameter);
/// Raises if `tensor` would be misread in a call on another library's arrays.
void checkWithoutDispatcher(nb::handle tensor, const Parameter &parameter);
nb::object allocateTorch(const Array &like, Shape shape, bool isTransposed);

/// Tells autograd that tensors which it may have saved have changed.
void markWritten(const nb::tuple &tensors);

/// Has `call` run on PyTorch's threads, if it can. They spin for a while after
/// each op, and would compete with ccv's.
void useTorchThreads(CcvCall &call);

} // namespace ccv::python

#endif // CCV_PYTHON_NATIVE_TORCH_H
