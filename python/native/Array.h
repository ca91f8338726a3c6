//===- Array.h - One operand, from any library ------------------*- C++ -*-===//
//
// Each kind of array has a file that fills in an Array, and Libraries.h picks
// among those.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_PYTHON_NATIVE_ARRAY_H
#define CCV_PYTHON_NATIVE_ARRAY_H

#include "ccv-c/Types.h"

#include <initializer_list>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <string>
#include <vector>

namespace ccv::python {

namespace nb = nanobind;

/// Of rank 2 or 3.
using Shape = std::initializer_list<int64_t>;

nb::tuple toTuple(Shape shape);

/// Calls `create` with `shape`, but for the order of its last two sizes.
template <typename Create>
nb::object withSwappedSizes(Shape shape, Create create) {
  const int64_t *size = shape.begin();
  return shape.size() == 2 ? create({size[1], size[0]})
                           : create({size[0], size[2], size[1]});
}

/// A CUDA device's number, or this.
inline constexpr int host = -1;

/// What a parameter takes.
struct Parameter {
  enum class Kind : uint8_t { Floats, Integers, Flags, Output };

  const char *name;
  /// The one that gives its element type.
  const char *constraint;
  Kind kind;
  /// Whether its integers have rows and columns.
  bool isTable = false;

  /// These raise TypeError and ValueError.
  [[noreturn]] void refuseType(const std::string &found) const;
  [[noreturn]] void refuseMemory(const char *expected, const char *found) const;
  [[noreturn]] void refuseReadOnly() const;
};

/// A view of an argument's memory, and what keeps that alive.
struct Array {
  enum class Library : uint8_t { NumPy, Torch, Other };

  explicit operator bool() const { return view.type != CcvAbsent; }
  /// 0 if there is no such dimension, for the engine to complain about.
  int64_t getSize(int dim) const {
    return dim < view.rank ? view.shape[dim] : 0;
  }

  CcvArray view = {};
  Library library = Library::Other;
  int device = host;
  /// What the view's type was in DLPack's terms.
  nb::dlpack::dtype dlpackType;
  /// The argument, or the new array.
  nb::object object;
  bool isNew = false;

  // What `view` points into, where that is not `object` itself.
  nb::object alignedCopy;
  nb::ndarray<nb::ro> exported;
  std::vector<int32_t> converted;
};

} // namespace ccv::python

#endif // CCV_PYTHON_NATIVE_ARRAY_H
