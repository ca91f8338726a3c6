//===- Integers.cpp - Lists and int64 arrays, as int32 --------------------===//

#include "Integers.h"

#include <cstring>

using namespace ccv::python;

bool ccv::python::isList(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) ||
         PyRange_Check(object.ptr());
}

[[noreturn]] static void refuse(const Parameter &parameter, size_t index,
                                const std::string &found) {
  bool isFlag = parameter.kind == Parameter::Kind::Flags;
  throw nb::value_error(
      (std::string(parameter.constraint) + ": " + parameter.name +
       (parameter.isTable ? "" : "[" + std::to_string(index) + "]") +
       ": expected " + (isFlag ? "True or False" : "a value that fits int32") +
       ", found " + found)
          .c_str());
}

static void append(Array &array, const Parameter &parameter, int64_t value) {
  bool fits = parameter.kind == Parameter::Kind::Flags
                  ? value == 0 || value == 1
                  : value >= INT32_MIN && value <= INT32_MAX;
  if (!fits)
    refuse(parameter, array.converted.size(), std::to_string(value));
  array.converted.push_back(static_cast<int32_t>(value));
}

static void appendList(Array &array, const Parameter &parameter,
                       nb::handle list) {
  bool isFlag = parameter.kind == Parameter::Kind::Flags;
  size_t count = array.converted.size() + nb::len(list);
  if (count > INT32_MAX)
    refuse(parameter, INT32_MAX, "more elements than a batch can have");
  if (!parameter.isTable)
    array.converted.reserve(count);
  for (nb::handle item : list) {
    // NumPy's bool is no integer, but has an item() that is.
    nb::object element = isFlag && nb::hasattr(item, "item")
                             ? item.attr("item")()
                             : nb::borrow(item);
    if (!PyIndex_Check(element.ptr()))
      parameter.refuseType(std::string("a list of ") +
                           nb::inst_name(item).c_str());
    int overflow = 0;
    int64_t value = PyLong_AsLongLongAndOverflow(element.ptr(), &overflow);
    if (PyErr_Occurred())
      throw nb::python_error();
    if (overflow)
      refuse(parameter, array.converted.size(), "one that overflows int64");
    append(array, parameter, value);
  }
}

static void importTable(Array &array, const Parameter &parameter) {
  size_t rows = 0, columns = 0;
  for (nb::handle row : array.object) {
    if (!isList(row))
      parameter.refuseType(std::string("a list of ") +
                           nb::inst_name(row).c_str());
    appendList(array, parameter, row);
    if (rows++ == 0)
      columns = array.converted.size();
    if (array.converted.size() != rows * columns)
      parameter.refuseType("lists of different lengths");
  }
  array.view =
      ccvContiguous(array.converted.data(), CcvI32, 2, rows, columns, 0);
}

void ccv::python::importList(Array &array, const Parameter &parameter) {
  bool isFlag = parameter.kind == Parameter::Kind::Flags;
  if (!isFlag && parameter.kind != Parameter::Kind::Integers)
    parameter.refuseType(nb::inst_name(array.object).c_str());
  if (parameter.isTable) {
    importTable(array, parameter);
    return;
  }
  appendList(array, parameter, array.object);
  array.view = ccvContiguous(array.converted.data(), isFlag ? CcvBool : CcvI32,
                             1, array.converted.size(), 0, 0);
  // A flag is the first byte of its word.
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
  array.view.strides[0] = isFlag ? sizeof(int32_t) : 1;
}

void ccv::python::narrowIntegers(Array &array, const Parameter &parameter) {
  if (parameter.kind != Parameter::Kind::Integers || array.device != host ||
      array.dlpackType != nb::dtype<int64_t>())
    return;
  CcvArray &view = array.view;
  view.type = CcvI32;
  // The engine refuses any other shape before it reads an element.
  if (view.rank != (parameter.isTable ? 2 : 1) ||
      view.shape[0] > int64_t{INT32_MAX} + 1)
    return;
  int64_t rows = view.shape[0], columns = parameter.isTable ? view.shape[1] : 1;
  if (parameter.isTable && rows > 0 && columns > INT32_MAX / rows)
    refuse(parameter, INT32_MAX, "more elements than a batch can have");
  array.converted.reserve(rows * columns);
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column) {
      int64_t value = 0;
      std::memcpy(&value,
                  static_cast<const int64_t *>(view.data) +
                      (row * view.strides[0]) + (column * view.strides[1]),
                  sizeof(value));
      append(array, parameter, value);
    }
  view = ccvContiguous(array.converted.data(), CcvI32, view.rank, rows, columns,
                       0);
}
