//===- Op.h - From Python's arguments to a CcvCall --------------*- C++ -*-===//
//
// This is C++ because a decode step takes only a few microseconds.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_PYTHON_NATIVE_OP_H
#define CCV_PYTHON_NATIVE_OP_H

#include "Array.h"
#include "ccv/Contract/Attributes.h"

namespace ccv::python {

/// An op, for a function whose parameters are named after its operands and
/// attributes. The first decides the device, and the library of the results.
class Op {
public:
  Op(const std::string &name, const std::vector<std::string> &parameterNames);

  // _native.pyi describes these.
  nb::object call(const nb::tuple &arguments) const;
  nb::object callDirectly(const nb::tuple &arguments) const;
  void checkMemory(const nb::tuple &arguments) const;
  void compile(const nb::tuple &arguments) const;
  std::string print(const nb::tuple &arguments, const char *stage) const;
  nb::object tune(const nb::tuple &arguments, double timeLimit,
                  nb::handle progress) const;

private:
  /// Reads the arguments, allocates the results, and hands those to `action`.
  template <typename Action>
  auto invoke(const nb::tuple &arguments, Action action) const;

  /// Each is kept with its position among the parameters.
  template <typename T>
  using Positioned = std::vector<std::pair<size_t, T>>;

  OpKind kind;
  Positioned<AttrKind> attributes;
  Positioned<Operand> operands;
};

/// See _native.pyi.
nb::dict describeOperands();
nb::dict describeAttributes();

/// 0 leaves it to the engine, or to PyTorch.
void setNumThreads(int64_t count);

} // namespace ccv::python

#endif // CCV_PYTHON_NATIVE_OP_H
