//===- DLPack.cpp - Arrays in DLPack's terms ------------------------------===//

#include "DLPack.h"

#include <iterator>

using namespace ccv::python;
using nb::dlpack::dtype_code;

static bool is(nb::dlpack::dtype type, dtype_code code, uint8_t bits) {
  return type == nb::dlpack::dtype{static_cast<uint8_t>(code), bits, 1};
}

static CcvType classify(nb::dlpack::dtype type) {
  if (is(type, dtype_code::Float, 32))
    return CcvF32;
  if (is(type, dtype_code::Float, 16))
    return CcvF16;
  if (is(type, dtype_code::Bfloat, 16))
    return CcvBF16;
  if (is(type, dtype_code::Int, 32))
    return CcvI32;
  return is(type, dtype_code::Bool, 8) ? CcvBool : CcvAbsent;
}

int ccv::python::getDevice(nb::dlpack::device device,
                           const Parameter &parameter) {
  switch (device.device_type) {
  case nb::device::cpu::value:
  case nb::device::cuda_host::value:
    return host;
  case nb::device::cuda::value:
  case nb::device::cuda_managed::value:
    return device.device_id;
  default:
    throw nb::value_error((std::string(parameter.name) +
                           ": expected an array on the CPU or on a CUDA GPU")
                              .c_str());
  }
}

void ccv::python::importTensor(Array &array, const nb::dlpack::dltensor &tensor,
                               const Parameter &parameter) {
  CcvArray &view = array.view;
  array.device = getDevice(tensor.device, parameter);
  view.data = static_cast<char *>(tensor.data) + tensor.byte_offset;
  view.type = classify(tensor.dtype);
  view.rank = tensor.ndim;
  array.dlpackType = tensor.dtype;
  // A copy of so few words is slower as a call of memmove.
  for (int dim = 0; dim < static_cast<int>(std::size(view.shape)); ++dim) {
    view.shape[dim] = dim < view.rank ? tensor.shape[dim] : 0;
    view.strides[dim] = dim < view.rank ? tensor.strides[dim] : 0;
  }
}

const ExchangeAPI *ExchangeAPI::find(nb::handle type) {
  nb::object capsule =
      nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api"))
    return nullptr;
  const auto *api = static_cast<const ExchangeAPI *>(
      PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (api && api->major != 1)
    api = api->older;
  return api;
}

void *ExchangeAPI::getCurrentStream(int device) const {
  void *stream = nullptr;
  if (getStream(nb::device::cuda::value, device, &stream) != 0)
    throw nb::python_error();
  return stream;
}
