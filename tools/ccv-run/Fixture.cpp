//===- Fixture.cpp - Fixture files ----------------------------------------===//

#include "Fixture.h"

#include "JSONFile.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <nlohmann/json.hpp>

using namespace ccv;
using namespace llvm;
using nlohmann::json;

static constexpr uint64_t maxCaseBytes = uint64_t{4} << 30;

StringRef ccv::getFixtureKey(Operand operand) {
  if (operand == Operand::Offsets)
    return "cumulativeSequenceLengthT";
  constexpr std::array keys = {
#define CCV_OPERAND(Id, name, field, ...) #field "T",
#include "ccv/Contract/Operands.def"
  };
  return keys[to_underlying(operand)];
}

namespace {

/// A value of the document, or a missing one, and the keys that lead to it.
/// Reading it as what it is not records a problem and gives a harmless value,
/// so that a reader is straight-line code that reports its first problem.
class Node {
public:
  Node(const json *value, std::string path, std::string &problem)
      : value(value), path(std::move(path)), problem(&problem) {}

  explicit operator bool() const { return value && !value->is_null(); }
  bool isObject() const { return value && value->is_object(); }

  Node operator[](StringRef key) const {
    const json *member = nullptr;
    if (!isObject())
      expected("an object");
    else if (auto found = value->find(key.str()); found != value->end())
      member = &*found;
    return {member, path.empty() ? key.str() : path + "." + key.str(),
            *problem};
  }

  template <typename Fn>
  auto mapElements(Fn read) const {
    std::vector<decltype(read(*this))> elements;
    if (!value || !value->is_array()) {
      expected("an array");
      return elements;
    }
    for (size_t i = 0; i < value->size() && problem->empty(); ++i)
      elements.push_back(
          read({&(*value)[i], path + "[" + std::to_string(i) + "]", *problem}));
    return elements;
  }

  /// Refuses any key that is not `known`.
  void allowOnly(ArrayRef<StringRef> known) const {
    for (StringRef key : getKeys())
      if (!is_contained(known, key))
        (*this)[key].fail("unknown key: expected one of " + join(known, ", "));
  }

  /// Lets notes through, but not a slip that would silently change a check.
  void refuseMisspellings(ArrayRef<StringRef> known) const {
    for (StringRef key : getKeys())
      for (StringRef intended : known)
        if (!is_contained(known, key) &&
            key.edit_distance_insensitive(intended, true, 2) <= 2)
          (*this)[key].fail("unknown key: did you mean " + intended + "?");
  }

  StringRef getString() const {
    if (value && value->is_string())
      return value->get_ref<const std::string &>();
    expected("a string");
    return {};
  }

  bool getBool() const {
    if (value && value->is_boolean())
      return value->get<bool>();
    if (value && (*value == 0 || *value == 1))
      return *value == 1;
    expected("true or false");
    return false;
  }

  double getNumber() const {
    if (value && value->is_number())
      return value->get<double>();
    if (value && *value == "NaN")
      return NAN;
    if (value && (*value == "Infinity" || *value == "-Infinity"))
      return *value == "Infinity" ? INFINITY : -INFINITY;
    expected("a number");
    return 0;
  }

  int64_t getInteger(int64_t min = -maxExact, int64_t max = maxExact) const {
    double number = value && value->is_number() ? value->get<double>() : NAN;
    if (number != std::trunc(number))
      expected("an integer");
    else if (number < static_cast<double>(min) ||
             number > static_cast<double>(max))
      expected(formatv("an integer from {0} to {1}", min, max));
    else
      return static_cast<int64_t>(number);
    return 0;
  }

  void expected(const Twine &what) const {
    fail("expected " + what + ", found " + describe());
  }

  void fail(const Twine &cause) const {
    if (problem->empty())
      *problem = ((path.empty() ? "" : path + ": ") + cause).str();
  }

  static constexpr int64_t maxExact = (int64_t{1} << 53) - 1;

private:
  SmallVector<StringRef> getKeys() const {
    SmallVector<StringRef> keys;
    if (isObject())
      for (const auto &member : value->get_ref<const json::object_t &>())
        keys.push_back(member.first);
    return keys;
  }

  std::string describe() const {
    if (!value)
      return "nothing";
    if (value->is_structured())
      return std::string("an ") + value->type_name();
    return value->dump(-1, ' ', /*ensure_ascii=*/true).substr(0, 60);
  }

  const json *value;
  std::string path;
  std::string *problem;
};

class CaseReader {
public:
  explicit CaseReader(Node document) : document(std::move(document)) {}

  FixtureCase read(const Node &node) {
    FixtureCase result;
    if (Node attrs = node["attrs"])
      result.attributes = readAttributes(attrs);
    caseTolerance = readTolerance(node, Tolerance());
    for (bool outputs : {false, true}) {
      Node tensors = node[outputs ? "outputs" : "inputs"];
      SmallVector<StringRef> keys;
      for (Operand operand : allOperands) {
        bool isPool = getInfo(operand).role == Role::Updated;
        if ((isOutput(operand) != outputs && !isPool) ||
            operand == Operand::Scratch)
          continue;
        keys.push_back(getFixtureKey(operand));
        Node tensor = tensors[keys.back()];
        if (isPool && outputs)
          readFinalPool(tensor, result.tensors[operand]);
        else if (tensor)
          result.tensors[operand] = readTensor(tensor, outputs);
      }
      tensors.allowOnly(keys);
    }
    result.kind = inferOpKind(
        [&](Operand operand) { return result.tensors[operand].has_value(); });
    for (Operand operand : result.tensors.getPresent())
      if (takes(OpKind::Grad, operand) && !takes(OpKind::Varlen, operand))
        result.kind = OpKind::Grad;
    return result;
  }

private:
  static Attributes readAttributes(const Node &node) {
    node.allowOnly(map_to_vector(
        allAttrKinds, [](AttrKind attr) { return StringRef(getName(attr)); }));
    Attributes attributes;
    for (AttrKind attr : allAttrKinds) {
      const AttrInfo &info = getInfo(attr);
      Node value = node[info.name];
      if (value && info.integer)
        attributes.*info.integer = value.getInteger();
      else if (value)
        attributes.*info.text = value.getString();
    }
    return attributes;
  }

  static Tolerance readTolerance(const Node &node, Tolerance tolerance) {
    auto readBound = [&](StringRef key, double &bound) {
      Node given = node[key];
      if (!given)
        return;
      bound = given.getNumber();
      if (!std::isfinite(bound) || bound < 0)
        given.expected("a finite number that is not negative");
    };
    readBound("tolerance", tolerance.absolute);
    readBound("relTolerance", tolerance.relative);
    if (Node allowNaN = node["allowNaN"])
      tolerance.allowNaN = allowNaN.getBool();
    return tolerance;
  }

  static ElementType readElementType(const Node &node) {
    for (auto [name, type] : {std::pair{"float32", ElementType::F32},
                              {"float16", ElementType::F16},
                              {"bfloat16", ElementType::BF16},
                              {"int32", ElementType::I32},
                              {"bool", ElementType::Bool}})
      if (node.getString() == name)
        return type;
    node.expected("float32, float16, bfloat16, int32 or bool");
    return ElementType::F32;
  }

  /// The pool is both an input and an output. It is checked even if the outputs
  /// leave it out.
  void readFinalPool(const Node &node, std::optional<FixtureTensor> &pool) {
    if (pool)
      pool->tolerance = caseTolerance;
    if (!node)
      return;
    FixtureTensor after = readTensor(node, /*isOutput=*/true);
    if (!pool || pool->elementType != after.elementType ||
        pool->shape != after.shape) {
      node.fail("expected an input of the same key, dtype and shape");
      return;
    }
    pool->expected = after.expected;
    pool->tolerance = after.tolerance;
  }

  static Placing readPlacing(const Node &node, size_t rank) {
    Placing placing;
    if (Node strides = node["strides"]) {
      append_range(placing.strides, strides.mapElements([](const Node &stride) {
        return stride.getInteger(0);
      }));
      if (placing.strides.size() != rank) {
        strides.fail(formatv("expected {0} strides for the shape, found {1}",
                             rank, placing.strides.size()));
        return {};
      }
    }
    if (Node offset = node["offset"])
      placing.offset = offset.getInteger(0);
    return placing;
  }

  FixtureTensor readTensor(const Node &node, bool isOutput) {
    node.refuseMisspellings({"dtype", "shape", "strides", "offset", "data",
                             "tolerance", "relTolerance", "allowNaN"});
    FixtureTensor tensor;
    tensor.elementType = readElementType(node["dtype"]);
    append_range(tensor.shape, node["shape"].mapElements([](const Node &size) {
      return size.getInteger(0);
    }));

    // An empty dimension does not excuse the others: strides multiply them.
    uint64_t room = 1;
    for (int64_t size : tensor.shape)
      room = SaturatingMultiply<uint64_t>(room, std::max<int64_t>(size, 1));
    tensor.placing = readPlacing(node, tensor.shape.size());
    room = std::max(room, tensor.placing.countElements(tensor.shape));
    totalBytes = SaturatingMultiplyAdd<uint64_t>(
        room, getByteWidth(tensor.elementType), totalBytes);
    if (totalBytes > maxCaseBytes) {
      node["shape"].fail(
          formatv("the case's tensors exceed the limit of {0} GiB",
                  maxCaseBytes >> 30));
      return tensor;
    }

    if (isOutput)
      tensor.tolerance = readTolerance(node, caseTolerance);
    if (Node data = node["data"]; data || !isOutput)
      (isOutput ? tensor.expected : tensor.data) =
          readData(data, product_of(tensor.shape), tensor.elementType);
    return tensor;
  }

  ElementFn readData(const Node &node, int64_t count, ElementType type) {
    bool isInteger = type == ElementType::I32 || type == ElementType::Bool;
    auto readElement = [&](const Node &element) -> double {
      if (type == ElementType::Bool)
        return element.getBool();
      return isInteger ? element.getInteger(INT32_MIN, INT32_MAX)
                       : element.getNumber();
    };
    StringRef kind = node["kind"].getString();

    if (kind == "values" || kind == "cycle") {
      std::vector<double> values =
          resolve(node["values"]).mapElements(readElement);
      if (kind == "values" && values.size() != static_cast<size_t>(count))
        node["values"].fail(
            formatv("expected {0} values for the shape, found {1}", count,
                    values.size()));
      if (kind == "cycle" && values.empty())
        node["values"].fail("expected at least one value to cycle through");
      return [values = std::move(values)](int64_t i) {
        return values[i % values.size()];
      };
    }
    if (kind == "constant")
      return [value = readElement(node["value"])](int64_t) { return value; };
    if (kind == "linspace") {
      double start = readElement(node["start"]);
      double end = readElement(node["end"]);
      return [=](int64_t i) {
        if (i == 0 || i == count - 1)
          return i == 0 ? start : end;
        return start + ((end - start) * static_cast<double>(i) /
                        static_cast<double>(count - 1));
      };
    }
    if (kind == "fillFloat32" && !isInteger) {
      node.refuseMisspellings({"kind", "scale", "sinStep", "cosStep"});
      double scale = node["scale"] ? node["scale"].getNumber() : 1;
      double sinStep = node["sinStep"].getNumber();
      double cosStep = node["cosStep"].getNumber();
      return [=](int64_t i) {
        auto x = static_cast<double>(i);
        return scale * (std::sin(x * sinStep) + std::cos(x * cosStep));
      };
    }
    node["kind"].expected(
        "values, cycle, constant, linspace or, for floats, fillFloat32");
    return nullptr;
  }

  /// Follows `{"$ref": "#/fixtureArrays/NAME"}` to an array.
  Node resolve(Node node) {
    SmallVector<StringRef> visited;
    while (node.isObject()) {
      Node reference = node["$ref"];
      StringRef name = reference.getString();
      Node arrays = document["fixtureArrays"];
      if (!name.consume_front("#/fixtureArrays/"))
        reference.expected("\"#/fixtureArrays/NAME\"");
      else if (!arrays || !arrays[name])
        reference.fail("there is no fixture array \"" + name + "\"");
      else if (is_contained(visited, name))
        reference.fail("circular reference to \"" + name + "\"");
      else {
        visited.push_back(name);
        node = arrays[name];
        continue;
      }
      break;
    }
    return node;
  }

  Node document;
  Tolerance caseTolerance;
  uint64_t totalBytes = 0;
};

} // namespace

Expected<FixtureFile> FixtureFile::open(StringRef path) {
  Expected<std::string> text = readTextFile(path);
  return text ? parse(*text, path) : text.takeError();
}

Expected<FixtureFile> FixtureFile::parse(StringRef text, StringRef path) {
  Expected<json> document = parseJSON(text, path);
  if (!document)
    return document.takeError();
  std::string problem;
  Node(&*document, "", problem)["cases"].mapElements(
      [](const Node &node) { return node["name"].getString(); });
  if (!problem.empty())
    return createStringError(path + ": " + problem);

  FixtureFile file;
  file.path = path;
  file.document = std::make_shared<json>(std::move(*document));
  return file;
}

size_t FixtureFile::getNumCases() const { return document->at("cases").size(); }

StringRef FixtureFile::getCaseName(size_t index) const {
  return document->at("cases")[index]["name"].get_ref<const std::string &>();
}

Expected<FixtureCase> FixtureFile::readCase(size_t index) const {
  std::string problem;
  FixtureCase result = CaseReader({document.get(), "", problem})
                           .read({&document->at("cases")[index], "", problem});
  if (!problem.empty())
    return createStringError(path + ": " + problem);
  return result;
}
