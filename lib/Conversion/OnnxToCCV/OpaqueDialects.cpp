//===- OpaqueDialects.cpp - Read other compilers' IR ----------------------===//

#include "Torch.h"
#include "ccv/Conversion/OnnxToCCV/Passes.h"
#include "ccv/Emit/OpaqueDialect.h"

#include "mlir/IR/OpImplementation.h"

using namespace ccv;
using namespace mlir;

/// Parses `"name"(%operands) {attributes} : (types) -> types`, and any regions.
static ParseResult parseOperator(OpAsmParser &parser, OperationState &state) {
  std::string name;
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  FunctionType type;
  if (parser.parseString(&name) ||
      parser.parseOperandList(operands, AsmParser::Delimiter::Paren) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type) ||
      parser.resolveOperands(operands, type.getInputs(), parser.getNameLoc(),
                             state.operands))
    return failure();
  state.attributes.set("name", parser.getBuilder().getStringAttr(name));
  state.addTypes(type.getResults());

  std::unique_ptr<Region> first;
  OptionalParseResult parsed = parser.parseOptionalRegion(first);
  if (!parsed.has_value() || failed(*parsed))
    return success(!parsed.has_value());
  state.addRegion(std::move(first));
  while (succeeded(parser.parseOptionalComma()))
    if (parser.parseRegion(*state.addRegion()))
      return failure();
  return success();
}

/// Parses `%operands : types`.
static ParseResult parseTerminator(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<Type> types;
  return failure(parser.parseOperandList(operands) ||
                 parser.parseOptionalColonTypeList(types) ||
                 parser.resolveOperands(operands, types, parser.getNameLoc(),
                                        state.operands));
}

static ParseResult parseNone(OpAsmParser &parser, OperationState &state) {
  state.addTypes(
      OpaqueType::get(parser.getBuilder().getStringAttr("torch"), "none"));
  return parser.parseOptionalAttrDict(state.attributes);
}

static constexpr StringLiteral onnxName = "onnx", torchName = "torch",
                               torchConversionName = "torch_c",
                               torchTensorName = "tm_tensor";

namespace {

struct TorchDialect : OpaqueDialect<torchName> {
  using OpaqueDialect::OpaqueDialect;

  /// These are all the ops that torch-mlir's ONNX importer writes.
  std::optional<ParseOpHook>
  getParseOperationHook(StringRef opName) const override {
    if (opName == torchOperatorName)
      return ParseOpHook(parseOperator);
    if (opName == "torch.operator_terminator")
      return ParseOpHook(parseTerminator);
    if (opName == "torch.constant.none")
      return ParseOpHook(parseNone);
    return std::nullopt;
  }
};

} // namespace

void ccv::registerOpaqueOnnxDialect(DialectRegistry &registry) {
  insertUnlessKnown<OpaqueDialect<onnxName>>(registry);
}

void ccv::registerOpaqueTorchDialects(DialectRegistry &registry) {
  insertUnlessKnown<TorchDialect>(registry);
  insertUnlessKnown<OpaqueDialect<torchConversionName>>(registry);
  insertUnlessKnown<OpaqueDialect<torchTensorName>>(registry);
}
