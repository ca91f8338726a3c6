//===- NumPy.cpp - NumPy's arrays -----------------------------------------===//

#include "NumPy.h"
#include "DLPack.h"

#include <algorithm>
#include <string_view>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

using namespace ccv::python;
using nb::dlpack::dtype_code;

static PyArrayObject *unwrap(nb::handle array) {
  return reinterpret_cast<PyArrayObject *>(array.ptr());
}

static nb::object take(PyObject *result) {
  if (!result)
    throw nb::python_error();
  return nb::steal(result);
}

void ccv::python::initializeNumPy() {
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
}

bool ccv::python::isNumPy(nb::handle object) {
  return PyArray_Check(object.ptr());
}

static bool isBFloat16(PyArrayObject *array) {
  // NumPy numbers a type when it is registered, and its name is slow to read.
  static int number = NPY_NOTYPE;
  if (number == NPY_NOTYPE &&
      nb::type_name(PyArray_DESCR(array)->typeobj).c_str() ==
          std::string_view("ml_dtypes.bfloat16"))
    number = PyArray_TYPE(array);
  return PyArray_TYPE(array) == number;
}

/// Has no lanes for a type that ccv has no use for.
static nb::dlpack::dtype getType(PyArrayObject *array) {
  auto create = [&](dtype_code code) {
    auto bits = static_cast<uint8_t>(8 * PyArray_ITEMSIZE(array));
    return nb::dlpack::dtype{static_cast<uint8_t>(code), bits, 1};
  };
  if (PyArray_ISFLOAT(array))
    return create(dtype_code::Float);
  if (PyArray_ISSIGNED(array))
    return create(dtype_code::Int);
  if (PyArray_ISBOOL(array))
    return create(dtype_code::Bool);
  if (isBFloat16(array))
    return create(dtype_code::Bfloat);
  return {};
}

void ccv::python::importNumPy(Array &array, const Parameter &parameter) {
  PyArrayObject *from = unwrap(array.object);
  if (parameter.kind == Parameter::Kind::Output && !PyArray_ISWRITEABLE(from))
    parameter.refuseReadOnly();
  nb::dlpack::dtype type = getType(from);
  // Such as a field of packed records, or a big-endian file.
  if (type.lanes > 0 &&
      (!PyArray_ISALIGNED(from) || PyArray_ISBYTESWAPPED(from))) {
    array.alignedCopy = take(PyArray_FromArray(
        from, PyArray_DescrFromType(PyArray_TYPE(from)), NPY_ARRAY_CARRAY));
    from = unwrap(array.alignedCopy);
  }

  int64_t shape[3] = {};
  int64_t strides[3] = {};
  for (int dim = 0; type.lanes > 0 && dim < std::min(PyArray_NDIM(from), 3);
       ++dim) {
    shape[dim] = PyArray_DIM(from, dim);
    strides[dim] = PyArray_STRIDE(from, dim) >> __builtin_ctz(type.bits / 8);
  }
  importTensor(array,
               {PyArray_DATA(from),
                {nb::device::cpu::value, 0},
                PyArray_NDIM(from),
                type,
                shape,
                strides},
               parameter);
}

nb::object ccv::python::allocateNumPy(const Array &like, Shape shape) {
  PyArrayObject *model =
      unwrap(like.alignedCopy ? like.alignedCopy : like.object);
  npy_intp sizes[3] = {};
  std::copy(shape.begin(), shape.end(), sizes);
  auto create = [&](void *data) {
    Py_INCREF(PyArray_DESCR(model));
    return take(PyArray_NewFromDescr(&PyArray_Type, PyArray_DESCR(model),
                                     shape.size(), sizes, nullptr, data,
                                     data ? NPY_ARRAY_CARRAY : 0, nullptr));
  };

  // NumPy aligns to 16 bytes, so half of the kernel's stores would straddle two
  // cache lines. A small array is not worth a second object.
  constexpr npy_intp line = 64;
  npy_intp count = PyArray_OverflowMultiplyList(sizes, shape.size());
  if (count < 4096 || count > NPY_MAX_INTP / line)
    return create(nullptr);
  npy_intp bytes = (count * PyArray_ITEMSIZE(model)) + line;
  nb::object memory = take(PyArray_SimpleNew(1, &bytes, NPY_UINT8));
  char *start = PyArray_BYTES(unwrap(memory));
  nb::object array =
      create(start + (-reinterpret_cast<uintptr_t>(start) % line));
  if (PyArray_SetBaseObject(unwrap(array), memory.release().ptr()) < 0)
    throw nb::python_error();
  return array;
}

void ccv::python::copySlotsBack(const Array &pool,
                                const std::vector<int32_t> &slots) {
  for (int32_t slot : slots)
    pool.object[nb::int_(slot)] = pool.alignedCopy[nb::int_(slot)];
}
