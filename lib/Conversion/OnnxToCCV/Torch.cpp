//===- Torch.cpp - torch-mlir's types, by name ----------------------------===//
//
// Types are read and written as text, which works both with torch-mlir's own
// dialect and without it.
//
//===----------------------------------------------------------------------===//

#include "Torch.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

using namespace ccv;
using namespace mlir;

Type ccv::convertTorchType(Type type) {
  std::string text = llvm::formatv("{0}", type);
  llvm::erase(text, ' ');
  if (text == "!torch.none")
    return NoneType::get(type.getContext());
  SmallVector<StringRef> parts;
  if (!llvm::Regex(R"(^!torch\.vtensor<(\*|\[([^]]*)\]),)"
                   R"(s?(bf16|f16|f32|f64|i1|i8|i16|i32|i64)>$)")
           .match(text, &parts))
    return nullptr;
  Type element = parseType(parts[3], type.getContext());
  if (parts[1] == "*")
    return UnrankedTensorType::get(element);

  SmallVector<int64_t> shape;
  for (StringRef rest = parts[2], size; !rest.empty();) {
    std::tie(size, rest) = rest.split(',');
    int64_t &known = shape.emplace_back(ShapedType::kDynamic);
    if (size != "?" && (!llvm::to_integer(size, known, 10) || known < 0))
      return nullptr;
  }
  return RankedTensorType::get(shape, element);
}

namespace {

struct LoadCasts : DialectExtensionBase {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LoadCasts)

  LoadCasts() : DialectExtensionBase({"torch"}) {}
  void apply(MLIRContext *context, MutableArrayRef<Dialect *>) const override {
    context->getOrLoadDialect("torch_c");
  }
  std::unique_ptr<DialectExtensionBase> clone() const override {
    return std::make_unique<LoadCasts>();
  }
};

} // namespace

void ccv::addTorchCastDependency(DialectRegistry &registry) {
  registry.addExtension(TypeID::get<LoadCasts>(),
                        std::make_unique<LoadCasts>());
}

static Value buildCast(LocBuilder &b, StringRef name, Value value, Type type) {
  return b.OpBuilder::create(b.getLoc(), b.getStringAttr(name), value, type)
      ->getResult(0);
}

Value ccv::buildFromTorch(LocBuilder &b, Value value) {
  return buildCast(b, toBuiltinName, value, convertTorchType(value.getType()));
}

Value ccv::buildFromTorchInt(LocBuilder &b, Value value) {
  return buildCast(b, "torch_c.to_i64", value, b.getI64Type());
}

Value ccv::buildToTorch(LocBuilder &b, Value tensor, Type type) {
  if (!type) {
    auto builtin = cast<RankedTensorType>(tensor.getType());
    auto sizes = llvm::map_range(builtin.getShape(), [](int64_t size) {
      return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
    });
    type = parseType(llvm::formatv("!torch.vtensor<[{0}],{1}>",
                                   llvm::join(llvm::to_vector(sizes), ","),
                                   builtin.getElementType())
                         .str(),
                     b.getContext());
  }
  return buildCast(b, fromBuiltinName, tensor, type);
}
