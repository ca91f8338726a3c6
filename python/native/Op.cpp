//===- Op.cpp - From Python's arguments to a CcvCall ----------------------===//

#include "Op.h"
#include "Engines.h"
#include "Libraries.h"
#include "NumPy.h"
#include "Torch.h"
#include "Tune.h"
#include "ccv/Contract/Constraints.h"
#include "ccv/Runtime/CBoundary.h"
#include "ccv/Runtime/CFields.h"

#include <algorithm>
#include <cstring>

using namespace ccv;
using namespace ccv::python;
using nb::handle;
using Kind = Parameter::Kind;

static int64_t numThreads = 0;

void python::setNumThreads(int64_t count) { numThreads = count; }

//===----------------------------------------------------------------------===//
// Parameters
//===----------------------------------------------------------------------===//

/// Returns the start of a message, such as "C9: dilation".
static std::string getSubject(AttrKind attr) {
  return std::string(getInfo(attr).constraint)
      .append(": ")
      .append(getName(attr));
}

static int64_t readInteger(OpKind kind, AttrKind attr, handle value) {
  if (attr == AttrKind::PadSlot && value.is_none())
    return -1;
  if (!PyIndex_Check(value.ptr()))
    nb::raise_type_error("%s: expected an integer, found %s",
                         getSubject(attr).c_str(),
                         nb::inst_name(value).c_str());
  int overflow = 0;
  int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow)
    PyErr_Format(PyExc_ValueError, "%s: expected a value that fits int64",
                 getSubject(attr).c_str());
  if (PyErr_Occurred())
    throw nb::python_error();
  // The engine would not see them all, since C takes a 0 for the default.
  if (number < getInfo(attr).least || number > getMost(kind, attr))
    raiseOnFailure(checkRange(kind, attr, number));
  return attr == AttrKind::PadSlot ? std::max<int64_t>(number, -1) : number;
}

/// None gives null, which is the default.
static const char *readName(AttrKind attr, handle value) {
  if (value.is_none())
    return nullptr;
  if (!nb::isinstance<nb::str>(value))
    nb::raise_type_error("%s: expected a string, found %s",
                         getSubject(attr).c_str(),
                         nb::inst_name(value).c_str());
  Py_ssize_t length = 0;
  const char *name = PyUnicode_AsUTF8AndSize(value.ptr(), &length);
  if (!name)
    throw nb::python_error();
  if (std::strlen(name) != static_cast<size_t>(length))
    throw nb::value_error(
        (getSubject(attr) + ": expected a name, found a null").c_str());
  return name;
}

static void readAttribute(OpKind kind, AttrKind attr, handle value,
                          CcvCall &call) {
  switch (attr) {
#define CCV_INTEGER(Id, name, field, cField, ...)                              \
  case AttrKind::Id:                                                           \
    call.cField = readInteger(kind, attr, value);                              \
    break;
#define CCV_CHOICE(Id, name, field, cField, ...)                               \
  case AttrKind::Id:                                                           \
    call.cField = readName(attr, value);                                       \
    break;
#include "ccv/Contract/Attributes.def"
  }
  call.hasPadSlot |= attr == AttrKind::PadSlot;
}

nb::dict python::describeAttributes() {
  nb::dict described;
  for (AttrKind attr : allAttrKinds) {
    const AttrInfo &info = getInfo(attr);
    described[nb::str(info.name.data(), info.name.size())] =
        info.integer ? nb::object(nb::int_(info.defaultNumber))
                     : nb::str(spell(attr, info.defaultNumber).c_str());
  }
  return described;
}

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): these are literals.
static Parameter getParameter(Operand operand) {
  const OperandInfo &info = getInfo(operand);
  const char *name = info.name.data();
  // As in ONNX Runtime, and in NumPy.
  if (operand == Operand::Offsets)
    name = "cumulative_sequence_length";
  if (operand == Operand::Output)
    name = "out";
  if (info.elements == Elements::Integers)
    return {name, info.constraint.data(), Kind::Integers,
            getRank(operand) == 2};
  if (info.elements == Elements::Flags)
    return {name, info.constraint.data(), Kind::Flags};
  return {name, "C7", isOutput(operand) ? Kind::Output : Kind::Floats};
}
// NOLINTEND(bugprone-suspicious-stringview-data-usage)

nb::dict python::describeOperands() {
  nb::dict described;
  for (Operand operand : allOperands) {
    Parameter parameter = getParameter(operand);
    const char *elements = parameter.kind == Kind::Integers ? "integers"
                           : parameter.kind == Kind::Flags  ? "flags"
                                                            : "floats";
    nb::list dims;
    for (int64_t dim = 0; dim < getRank(operand); ++dim) {
      std::string_view symbol = getSymbol(getDims(operand)[dim]);
      dims.append(nb::str(symbol.data(), symbol.size()));
    }
    described[parameter.name] = nb::make_tuple(elements, dims);
  }
  return described;
}

Op::Op(const std::string &name, const std::vector<std::string> &parameterNames)
    : kind(static_cast<OpKind>(std::find(opNames.begin(), opNames.end(), name) -
                               opNames.begin())) {
  for (size_t index = 0; index < parameterNames.size(); ++index) {
    const std::string &given = parameterNames[index];
    if (std::optional<AttrKind> attr = findAttrKind(given))
      attributes.emplace_back(index, *attr);
    for (Operand operand : allOperands)
      if (takes(kind, operand) && given == getParameter(operand).name)
        operands.emplace_back(index, operand);
    if (attributes.size() + operands.size() != index + 1)
      nb::raise("%s takes no %s", name.c_str(), given.c_str());
  }
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

namespace {

/// Some of a call's arrays. A list would cost two allocations.
struct Objects {
  void append(handle object) { items[size++] = object.ptr(); }
  nb::tuple toTuple() const {
    auto tuple = nb::steal<nb::tuple>(PyTuple_New(size));
    if (!tuple.is_valid())
      throw nb::python_error();
    for (size_t i = 0; i < size; ++i)
      PyTuple_SetItem(tuple.ptr(), i, Py_NewRef(items[i]));
    return tuple;
  }

  std::array<PyObject *, allOperands.size()> items;
  size_t size = 0;
};

/// One call, and the arrays that it views.
class Invocation {
public:
  Invocation(CcvCall &call, Operand leader)
      : call(call), first(arrays[leader].emplace()) {}

  void add(Operand operand, handle argument) {
    bool isFirst = arrays[operand].has_value();
    // The engine reports any other that is missing, as a ValueError.
    if (argument.is_none() && !isFirst && operand != Operand::Accepted)
      return;
    Parameter parameter = getParameter(operand);
    if (argument.is_none())
      parameter.refuseType("None");
    Array &array = isFirst ? *arrays[operand] : arrays[operand].emplace();
    importArray(array, argument, parameter, stream);
    if (array.library == Array::Library::Torch &&
        array.library != first.library)
      checkWithoutDispatcher(argument, parameter);
    if (array.device != first.device)
      refuseDevice(argument, parameter);

    CcvArray &view = call.*getCField(operand) = array.view;
    if (getDims(operand) == getDims(Operand::Weight) && view.rank == 2)
      view = {view.data,
              view.type,
              3,
              {view.shape[0], 1, view.shape[1]},
              {view.strides[0], 0, view.strides[1]}};
  }

  /// Without an initial state, every sequence starts from zeros.
  void supplyInitialState() {
    if (arrays[Operand::InitialState])
      return;
    // The engine says what is wrong with a weight or a dilation.
    int64_t gaps = call.weight.rank == 3 ? call.weight.shape[2] - 1 : 0;
    bool isValid =
        gaps > 0 && call.dilation > 0 && call.dilation <= maxHistory / gaps;
    int64_t history = isValid ? gaps * call.dilation : 0;
    Array &state = arrays[Operand::InitialState].emplace();
    allocateZeros(state, first, {1, countChannels(), history}, stream);
    // There may be a sequence for each token, so they share their zeros.
    state.view.shape[0] = countSequences();
    state.view.strides[0] = 0;
    call.initialState = state.view;
  }

  /// Allocates the results that were not given.
  void allocateResults(OpKind kind) {
    auto isMissing = [&](Operand operand) {
      return takes(kind, operand) && !arrays[operand];
    };
    auto allocate = [&](Operand operand, Shape shape,
                        bool isTransposed = false) {
      Array &array = arrays[operand].emplace();
      allocateArray(array, first, shape, isTransposed, stream);
      call.*getCField(operand) = array.view;
    };
    if (isMissing(Operand::Output)) {
      // Only an output that is laid out like the input is fast.
      const int64_t *strides = first.view.strides + isStacked();
      bool isTransposed =
          first.view.rank >= 2 && strides[0] == 1 && strides[1] > 1;
      if (isStacked())
        allocate(Operand::Output,
                 {first.getSize(0), first.getSize(1), first.getSize(2)},
                 isTransposed);
      else
        allocate(Operand::Output, {first.getSize(0), first.getSize(1)},
                 isTransposed);
    }

    if (isMissing(Operand::FinalState)) {
      const Array &old = *arrays[Operand::InitialState];
      allocate(Operand::FinalState,
               {old.getSize(0), old.getSize(1), old.getSize(2)});
    }

    if (!isMissing(Operand::StateUpdate))
      return;
    int64_t capacity = call.stateUpdateCapacity;
    Shape shape = {countSequences(), capacity, countChannels()};
    // With none, the kernel is the one that a C caller gets without the
    // operand.
    if (capacity == 0)
      allocateUnused(arrays[Operand::StateUpdate].emplace(), first, shape,
                     stream);
    else
      allocate(Operand::StateUpdate, shape);
  }

  /// Returns the results, which a pool is not among.
  nb::object launch() {
    CcvEngine *engine = getEngine(first.device);
    chooseWhereToRun();
    callWithoutGIL(
        [&](char *message) { return ccvLaunch(engine, &call, message); });
    stream.finish(first.device);

    Objects results, writtenTensors;
    for (Operand operand : outputs) {
      if (!arrays[operand])
        continue;
      Array &array = *arrays[operand];
      if (operand == Operand::StatePool && array.alignedCopy)
        copySlotsBack(array, listWrittenSlots(readCall()));
      else
        finishArray(array, first);
      if (getInfo(operand).role == Role::Written)
        results.append(array.object);
      if (!array.isNew && array.library == Array::Library::Torch)
        writtenTensors.append(array.object);
    }
    if (writtenTensors.size > 0)
      markWritten(writtenTensors.toTuple());
    return results.toTuple();
  }

  void checkMemory() const {
    Call read = readCall();
    for (Operand operand : read.buffers.getPresent())
      if (read.buffers[operand]->type.rank !=
          getRank(operand, read.isStacked()))
        return;
    raiseOnFailure(checkAddresses(read));
  }

  void compile() {
    CcvEngine *engine = getEngine(first.device);
    callWithoutGIL(
        [&](char *message) { return ccvCompile(engine, &call, message); });
  }

  std::string print(const char *stage) {
    CcvEngine *engine = getEngine(first.device);
    std::string text;
    auto append = [](void *to, const char *part, size_t length) {
      static_cast<std::string *>(to)->append(part, length);
    };
    callWithoutGIL([&](char *message) {
      return ccvPrintKernel(engine, &call, stage, append, &text, message);
    });
    return text;
  }

  nb::object tune(double timeLimit, handle progress) {
    chooseWhereToRun();
    return tuneKernel(getEngine(first.device), call, timeLimit, progress);
  }

private:
  static constexpr OperandSet outputs = OperandSet::where(isOutput);

  Call readCall() const {
    Request request;
    raiseOnFailure(request.read(&call));
    return request.call;
  }

  void chooseWhereToRun() {
    call.numThreads = numThreads;
    if (first.device != host)
      call.stream = stream.get();
    else if (first.library == Array::Library::Torch)
      useTorchThreads(call);
  }

  bool isStacked() const {
    return first.view.rank == 3 && !arrays[Operand::Offsets];
  }
  int64_t countChannels() const { return first.getSize(isStacked() ? 2 : 1); }

  int64_t countSequences() {
    if (isStacked())
      return first.getSize(0);
    if (call.tokensPerSequence > 0)
      return first.getSize(0) / call.tokensPerSequence;
    const std::optional<Array> &offsets = arrays[Operand::Offsets];
    return offsets ? std::max<int64_t>(offsets->getSize(0) - 1, 0) : 0;
  }

  [[noreturn]] static void refuseDevice(handle argument,
                                        const Parameter &parameter) {
    if (nb::isinstance<nb::list>(argument) ||
        nb::isinstance<nb::tuple>(argument))
      parameter.refuseType("a list, in a call on a GPU");
    throw nb::value_error(("memory: " + std::string(parameter.name) +
                           ": expected the device of the other operands")
                              .c_str());
  }

  CcvCall &call;
  CallStream stream;
  PerOperand<Array> arrays;
  const Array &first;
};

} // namespace

template <typename Action>
auto Op::invoke(const nb::tuple &arguments, Action action) const {
  if (arguments.size() != attributes.size() + operands.size())
    nb::raise_type_error("expected an argument for each parameter");
  CcvCall call = CCV_CALL_INIT;
  call.op = toCOp(kind);
  for (auto [index, attr] : attributes)
    readAttribute(kind, attr, PyTuple_GetItem(arguments.ptr(), index), call);
  Invocation invocation(call, operands.front().second);
  for (auto [index, operand] : operands)
    invocation.add(operand, PyTuple_GetItem(arguments.ptr(), index));
  if (takes(kind, Operand::InitialState))
    invocation.supplyInitialState();
  invocation.allocateResults(kind);
  return action(invocation);
}

nb::object Op::call(const nb::tuple &arguments) const {
  if (!arguments.empty() && !isNumPy(arguments[0]) &&
      needsDispatcher(arguments))
    return nb::none();
  return callDirectly(arguments);
}

nb::object Op::callDirectly(const nb::tuple &arguments) const {
  return invoke(arguments, std::mem_fn(&Invocation::launch));
}

void Op::checkMemory(const nb::tuple &arguments) const {
  if (!areAllInMemory(arguments))
    return;
  CcvCall call = CCV_CALL_INIT;
  Invocation invocation(call, operands.front().second);
  for (auto [index, operand] : operands)
    invocation.add(operand, PyTuple_GetItem(arguments.ptr(), index));
  invocation.checkMemory();
}

void Op::compile(const nb::tuple &arguments) const {
  invoke(arguments, std::mem_fn(&Invocation::compile));
}

std::string Op::print(const nb::tuple &arguments, const char *stage) const {
  return invoke(arguments, [&](Invocation &invocation) {
    return invocation.print(stage);
  });
}

nb::object Op::tune(const nb::tuple &arguments, double timeLimit,
                    handle progress) const {
  return invoke(arguments, [&](Invocation &invocation) {
    return invocation.tune(timeLimit, progress);
  });
}
