//===- Array.cpp - One operand, from any library --------------------------===//

#include "Array.h"
#include "Integers.h"
#include "NumPy.h"
#include "Torch.h"

#include <algorithm>

using namespace ccv::python;
using nb::dlpack::dtype_code;

void Role::refuseType(const std::string &found) const {
  const char *expected = "an array of float32, float16 or bfloat16";
  if (kind == Kind::Integers)
    expected = "an int32 array, or on the host an int64 array or a list";
  if (kind == Kind::Flags)
    expected = "a bool array, or on the host a list";
  nb::raise_type_error("%s: %s: expected %s, found %s", constraint, name,
                       expected, found.c_str());
}

void Role::refuseReadOnly() const {
  throw nb::value_error(("memory: " + std::string(name) +
                         ": expected a writable array, found a read-only one")
                            .c_str());
}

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

static int getDevice(nb::dlpack::device device, const Role &role) {
  switch (device.device_type) {
  case nb::device::cpu::value:
  case nb::device::cuda_host::value:
    return host;
  case nb::device::cuda::value:
  case nb::device::cuda_managed::value:
    return device.device_id;
  default:
    throw nb::value_error((std::string(role.name) +
                           ": expected an array on the CPU or on a CUDA GPU")
                              .c_str());
  }
}

void ccv::python::importTensor(Array &array, const nb::dlpack::dltensor &tensor,
                               const Role &role) {
  CcvArray &view = array.view;
  array.device = getDevice(tensor.device, role);
  view.data = static_cast<char *>(tensor.data) + tensor.byte_offset;
  view.type = classify(tensor.dtype);
  view.rank = tensor.ndim;
  array.dlpackDevice = tensor.device;
  array.dlpackType = tensor.dtype;
  int rank = std::min<int>(view.rank, std::size(view.shape));
  std::copy_n(tensor.shape, rank, view.shape);
  std::copy_n(tensor.strides, rank, view.strides);

  if (role.kind == Role::Kind::Integers && array.device == host &&
      is(tensor.dtype, dtype_code::Int, 64))
    narrowIntegers(array, role);
  if (view.type == CcvAbsent)
    role.refuseType(
        nb::str(nb::getattr(array.object, "dtype", array.object.type()))
            .c_str());
}

static void importDLPack(Array &array, const Role &role) {
  if (!nb::try_cast(array.object, array.exported, /*convert=*/false))
    role.refuseType(nb::inst_name(array.object).c_str());
  if (nb::ndarray<> writable; role.kind == Role::Kind::Output &&
                              !nb::try_cast(array.object, writable, false))
    role.refuseReadOnly();
  const nb::ndarray<nb::ro> &from = array.exported;
  importTensor(array,
               {const_cast<void *>(from.data()),
                {from.device_type(), from.device_id()},
                static_cast<int32_t>(from.ndim()),
                from.dtype(),
                const_cast<int64_t *>(from.shape_ptr()),
                const_cast<int64_t *>(from.stride_ptr())},
               role);
}

void Array::import(nb::handle source, const Role &role) {
  if (source.is_none())
    return;
  object = nb::borrow(source);
  if (isNumPy(source)) {
    library = Library::NumPy;
    importNumPy(*this, role);
  } else if (isTorch(source)) {
    library = Library::Torch;
    importTorch(*this, role);
  } else if (isList(source)) {
    importList(*this, role);
  } else {
    importDLPack(*this, role);
  }
}

void Array::allocate(const Array &like, Shape shape, bool isTransposed) {
  if (isTransposed) {
    allocate(like, {shape.begin()[1], shape.begin()[0]}, false);
    import(object.attr("T"), {"a new array", "C7", Role::Kind::Output});
    return;
  }
  isNew = true;
  nb::object created;
  if (like.library == Library::NumPy) {
    created = allocateNumPy(like, shape);
  } else if (like.library == Library::Torch) {
    created = allocateTorch(like, shape);
  } else {
    nb::list sizes;
    for (int64_t size : shape)
      sizes.append(size);
    created = nb::module_::import_("ccv._foreign")
                  .attr("allocate")(like.object, nb::tuple(sizes),
                                    like.view.type, like.device == host);
  }
  import(created, {"a new array", "C7", Role::Kind::Output});
}

nb::object Array::finish(const Array &like) {
  if (alignedCopy)
    object[nb::ellipsis()] = alignedCopy;
  if (!isNew && library == Library::Torch)
    markWritten(object);
  if (isNew && like.library == Library::Other && like.device == host)
    return nb::module_::import_("ccv._foreign")
        .attr("adopt")(like.object, object);
  return object;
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

void *ccv::python::getCurrentStream(const Array &array) {
  // Without the table, DLPack has made the data ready on the default stream.
  void *stream = nullptr;
  const ExchangeAPI *api = array.library == Array::Library::Torch
                               ? &getTorchExchangeAPI()
                               : ExchangeAPI::find(array.object.type());
  if (api && api->getStream(nb::device::cuda::value, array.device, &stream))
    throw nb::python_error();
  return stream;
}
