//===- WriteFixture.cpp - Save a case for ccv-run -------------------------===//

#include "WriteFixture.h"

#include "llvm/Support/Alignment.h"
#include "llvm/Support/JSON.h"

#include <cmath>

using namespace ccv;
using namespace ccv::test;
using namespace llvm;

static json::Object describeData(const ElementFn &element, int64_t count) {
  json::Array values;
  for (int64_t index = 0; index < count; ++index) {
    double value = element(index);
    if (std::isfinite(value))
      values.push_back(value);
    else if (std::isnan(value))
      values.push_back("NaN");
    else
      values.push_back(value > 0 ? "Infinity" : "-Infinity");
  }
  return json::Object{{"kind", "values"}, {"values", std::move(values)}};
}

static json::Object describe(const FixtureTensor &tensor, const ElementFn &data,
                             const std::optional<ArrayType::Extents> &strides,
                             bool endsAligned) {
  constexpr std::array dtypes = {"float32", "float16", "bfloat16", "int32",
                                 "bool"};
  json::Object result{{"dtype", dtypes[to_underlying(tensor.elementType)]},
                      {"shape", json::Array(tensor.shape)},
                      {"tolerance", tensor.tolerance.absolute},
                      {"relTolerance", tensor.tolerance.relative},
                      {"allowNaN", tensor.tolerance.allowNaN}};
  Placing placing;
  if (strides) {
    placing.strides.assign(ArrayRef(*strides).take_front(tensor.shape.size()));
    result["strides"] = json::Array(placing.strides);
  }
  if (endsAligned)
    result["offset"] = offsetToAlignment(
        placing.countElements(tensor.shape),
        Align(HostArray::alignment / getByteWidth(tensor.elementType)));
  if (data)
    result["data"] = describeData(data, product_of(tensor.shape));
  return result;
}

Error test::writeFixture(StringRef path, const FixtureCase &fixture,
                         const Placement &placement) {
  json::Object inputs;
  json::Object outputs;
  for (Operand operand : allOperands) {
    const std::optional<FixtureTensor> &tensor = fixture.tensors[operand];
    auto describeWith = [&](const ElementFn &data) {
      return describe(*tensor, data, placement.strides[operand],
                      !placement.guardInFront);
    };
    if (tensor && (!isOutput(operand) || operand == Operand::StatePool))
      inputs[getFixtureKey(operand)] = describeWith(tensor->data);
    if (tensor && isOutput(operand))
      outputs[getFixtureKey(operand)] = describeWith(tensor->expected);
  }
  json::Object attributes;
  for (AttrKind attr : allAttrKinds) {
    const AttrInfo &info = getInfo(attr);
    attributes[StringRef(info.name)] =
        info.integer ? json::Value(fixture.attributes.*info.integer)
                     : fixture.attributes.*info.text;
  }
  json::Object only{{"name", "shrunk"},
                    {"attrs", std::move(attributes)},
                    {"inputs", std::move(inputs)},
                    {"outputs", std::move(outputs)}};
  return writeToOutput(path, [&](raw_ostream &os) {
    os << json::Value(json::Object{{"cases", json::Array{std::move(only)}}});
    return Error::success();
  });
}
