//===- Regions.cpp - Syntax and checks of the fused regions ---------------===//

#include "Regions.h"

#include "ccv/Dialect/IR/CCVOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;

static constexpr StringLiteral producerName = "producer",
                               consumerName = "consumer";

bool ccv::isIdentity(Region &region) {
  if (!region.hasOneBlock() || !llvm::hasSingleElement(region.front()))
    return false;
  auto yield = dyn_cast<YieldOp>(region.front().front());
  return yield && yield->getNumOperands() == 1 &&
         llvm::equal(yield->getOperands(), region.getArguments());
}

void ccv::completeRegions(Region &producer, Region &consumer, Location loc) {
  Region &absent = producer.empty() ? producer : consumer;
  if (!absent.empty())
    return;
  // This is T, or else the verifier refuses the other region.
  TypeRange types =
      consumer.empty() ? TypeRange() : TypeRange(consumer.getArguments());
  if (!producer.empty() && !producer.front().empty())
    types = producer.front().back().getOperandTypes();
  Type type = types.empty() ? NoneType::get(loc.getContext()) : types.front();
  Block &body = absent.emplaceBlock();
  OpBuilder b(loc.getContext());
  b.setInsertionPointToStart(&body);
  YieldOp::create(b, loc, body.addArgument(type, loc));
}

static ParseResult parseFused(OpAsmParser &parser, StringRef keyword,
                              Region &region, UnresolvedOperands &inputs,
                              SmallVectorImpl<Type> &types) {
  if (failed(parser.parseOptionalKeyword(keyword)))
    return success();
  if (succeeded(parser.parseOptionalLParen()) &&
      (parser.parseOperandList(inputs) ||
       parser.parseOptionalColonTypeList(types) || parser.parseRParen()))
    return failure();
  return parser.parseRegion(region, {}, /*enableNameShadowing=*/true);
}

ParseResult ccv::parseFusion(OpAsmParser &parser,
                             SmallVectorImpl<std::unique_ptr<Region>> &regions,
                             UnresolvedOperands &producerInputs,
                             SmallVectorImpl<Type> &producerTypes,
                             UnresolvedOperands &consumerInputs,
                             SmallVectorImpl<Type> &consumerTypes) {
  Region &producer = *regions.emplace_back(std::make_unique<Region>());
  Region &consumer = *regions.emplace_back(std::make_unique<Region>());
  if (parseFused(parser, producerName, producer, producerInputs,
                 producerTypes) ||
      parseFused(parser, consumerName, consumer, consumerInputs, consumerTypes))
    return failure();
  if (producer.empty() && consumer.empty())
    regions.clear();
  else
    completeRegions(producer, consumer,
                    parser.getEncodedSourceLoc(parser.getNameLoc()));
  return success();
}

static void printFused(OpAsmPrinter &printer, StringRef keyword, Region &region,
                       ValueRange inputs, TypeRange types) {
  if (isIdentity(region))
    return;
  // As deep as the clauses.
  printer.increaseIndent();
  printer.increaseIndent();
  printer.printNewline();
  printer << keyword;
  if (!inputs.empty())
    printer << '(' << inputs << " : " << types << ')';
  printer << ' ';
  printer.printRegion(region);
  printer.decreaseIndent();
  printer.decreaseIndent();
}

void ccv::printFusion(OpAsmPrinter &printer, Operation *,
                      MutableArrayRef<Region> regions,
                      ValueRange producerInputs, TypeRange producerTypes,
                      ValueRange consumerInputs, TypeRange consumerTypes) {
  if (regions.empty())
    return;
  printFused(printer, producerName, regions[0], producerInputs, producerTypes);
  printFused(printer, consumerName, regions[1], consumerInputs, consumerTypes);
}

std::string ccv::describeUse(StatefulOp op, OpOperand &use) {
  Operand operand = op.identify(use);
  if (!isFused(operand))
    return std::string(getName(operand));
  return ((operand == Operand::InputGate ? producerName : consumerName) +
          " input " + Twine(&use - op.getUses(operand).begin()))
      .str();
}

static InFlightDiagnostic refuse(StatefulOp op, StringRef subject) {
  return op.emitError("C13: ") << subject << ": expected ";
}

static LogicalResult verifyBody(StatefulOp op, StringRef name, Block &body) {
  if (body.empty() || !isa<YieldOp>(body.back()) ||
      body.back().getNumOperands() != 1)
    return refuse(op, name) << "a ccv.yield of one value at its end";
  for (Operation &nested : body.without_terminator()) {
    if (!llvm::is_contained({"arith", "math"},
                            nested.getName().getDialectNamespace()))
      return refuse(op, name)
             << "arith and math ops, found '" << nested.getName() << "'";
    for (Type type : nested.getResultTypes())
      if (!type.isIntOrIndexOrFloat())
        return refuse(op, name) << "scalars, found " << type;
  }
  return success();
}

/// `array` is the op's input or output, and `first` the type that the region's
/// first argument must have.
static LogicalResult verifySignature(StatefulOp op, StringRef name,
                                     const Fused &fused, Value array,
                                     Type first) {
  if (!fused)
    return fused.inputs.empty()
               ? success()
               : refuse(op, name) << "a region for its inputs, found none";
  if (failed(verifyBody(op, name, *fused.body)))
    return failure();
  SmallVector<Type> expected = {first};
  for (Value input : fused.inputs)
    expected.push_back(isa<TensorType, BaseMemRefType>(input.getType())
                           ? getElementTypeOrSelf(input)
                           : input.getType());
  SmallVector<Type> stored = expected;
  stored.push_back(getElementTypeOrSelf(array));
  for (Type type : stored)
    if (!isFusedElementType(type))
      return refuse(op, name) << "elements of f16, bf16, f32, f64, i1, i8, "
                                 "i16, i32 or i64, found "
                              << type;
  if (!llvm::equal(expected, fused.body->getArgumentTypes()))
    return refuse(op, name) << "arguments (" << expected << "), found ("
                            << fused.body->getArgumentTypes() << ")";
  return success();
}

static LogicalResult verifyYield(StatefulOp op, StringRef name, Block *body,
                                 Value array) {
  Type expected = getElementTypeOrSelf(array);
  Type found = body ? body->back().getOperand(0).getType() : expected;
  bool isWidePool = name == producerName && op.getKind() == OpKind::Pooled &&
                    expected.isF32() && isa<Float16Type, BFloat16Type>(found);
  if (found == expected || isWidePool)
    return success();
  return refuse(op, name) << "to yield " << expected << ", found " << found;
}

LogicalResult ccv::verifyRegionSignatures(StatefulOp op) {
  if (!takes(op.getKind(), Operand::Output))
    return success();
  if (op->getNumRegions() != 0 && op->getNumRegions() != 2)
    return refuse(op, "regions") << "none or 2, found " << op->getNumRegions();
  auto [producer, consumer] = op.getFusion();
  Value input = op.getArray(Operand::Input);
  Value output = op.getArray(Operand::Output);
  if (failed(verifySignature(op, producerName, producer, input,
                             getElementTypeOrSelf(input))) ||
      failed(verifyYield(op, producerName, producer.body,
                         op.getArray(getNewState(op.getKind())))) ||
      failed(verifySignature(op, consumerName, consumer, output,
                             op.getDataType())) ||
      failed(verifyYield(op, consumerName, consumer.body, output)))
    return failure();
  if (producer && cast<YieldOp>(producer.body->back()).getOnPadding())
    return refuse(op, producerName) << "no on_padding, which is a consumer's";
  return success();
}

LogicalResult ccv::verifyFusedShapes(StatefulOp op) {
  for (OpOperand &use : op->getOpOperands()) {
    auto type = dyn_cast<ShapedType>(use.get().getType());
    if (!type || !isFused(op.identify(use)))
      continue;
    bool matches = type.hasRank() && type.getRank() <= 2;
    for (Operand tokens : {Operand::Input, Operand::Output}) {
      auto known = cast<ShapedType>(op.getArray(tokens).getType());
      for (int64_t dim = 0; matches && dim < type.getRank(); ++dim) {
        Dim counted = op.getDims(use)[dim];
        matches = counted == Dim::One ||
                  succeeded(verifyCompatibleDims(
                      {type.getDimSize(dim),
                       known.getDimSize(counted == Dim::Tokens ? 0 : 1)}));
      }
    }
    if (!matches)
      return refuse(op, describeUse(op, use))
             << "shape [N, C], [N, 1], [C] or [] for an input of "
             << op.getArray(Operand::Input).getType() << ", found " << type;
  }
  return success();
}
