//===- HeaderComments.cpp - What a header says of its code ----------------===//

#include "HeaderComments.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace ccv;
using namespace llvm;

static void printExtents(raw_ostream &os, ArrayRef<int64_t> extents) {
  os << '[';
  interleaveComma(extents, os, [&](int64_t extent) {
    os << (extent == ccv::ArrayType::dynamic ? "?" : itostr(extent));
  });
  os << ']';
}

static std::string describeKernel(StringRef name, const Specialization &takes) {
  std::string text;
  raw_string_ostream os(text);
  os << "// " << name << " takes calls with:\n";
  for (AttrKind attr : allAttrKinds)
    if (isSpecialized(takes.kind, attr))
      os << formatv("//   {0} = {1}\n", getName(attr),
                    spell(attr, takes.get(attr)));
  if (takes.getAttributes().tokensPerSequence != 0)
    os << "//   tokensPerSequence, in place of offsets\n";
  os << "// and exactly these operands:\n";
  for (Operand operand : allOperands) {
    if (!takes.has(operand))
      continue;
    ccv::ArrayType type = takes.getType(operand);
    os << formatv("//   {0,-18} {1} ", getName(operand),
                  getName(type.elementType));
    printExtents(os, ArrayRef(type.shape).take_front(type.rank));
    os << ", with strides ";
    printExtents(os, ArrayRef(takes.getStrides(operand)).take_front(type.rank));
    os << '\n';
  }
  return text + '\n';
}

static std::string describeFunction(StringRef name, const Signature &takes) {
  std::string text;
  raw_string_ostream os(text);
  os << "// " << name << " is a whole function, with:\n";
  for (const Parameter &parameter :
       concat<const Parameter>(takes.arguments, takes.results)) {
    os << formatv("//   {0,-26} {1}", parameter.name, parameter.describe());
    if (!parameter.strides.empty())
      printExtents(os << ", with strides ", parameter.strides);
    os << (parameter.kind == Parameter::Kind::Scalar ? ", a scalar" : "")
       << (parameter.isWritten ? ", which it writes\n" : "\n");
  }
  return text + '\n';
}

std::string ccv::describeCalls(StringRef name, const Descriptor &takes) {
  return takes.kernel ? describeKernel(name, *takes.kernel)
                      : describeFunction(name, takes.signature);
}
