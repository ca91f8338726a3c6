//===- CCVOps.cpp - The ccv operations ------------------------------------===//

#include "ccv/Dialect/IR/CCVOps.h"

#include "ccv/Contract/Constraints.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/Allocator.h"
#include "llvm/Support/StringSaver.h"

using namespace ccv;
using namespace mlir;

//===----------------------------------------------------------------------===//
// Syntax
//===----------------------------------------------------------------------===//

/// Parses `(%operand : type)`.
static ParseResult parseTypedOperand(OpAsmParser &parser,
                                     OpAsmParser::UnresolvedOperand &operand,
                                     Type &type) {
  return failure(parser.parseLParen() || parser.parseOperand(operand) ||
                 parser.parseColonType(type) || parser.parseRParen());
}

static ParseResult parseClause(OpAsmParser &parser, StringRef keyword,
                               OpAsmParser::UnresolvedOperand &operand,
                               Type &type) {
  return failure(parser.parseKeyword(keyword) ||
                 parseTypedOperand(parser, operand, type));
}

static ParseResult
parseClause(OpAsmParser &parser, StringRef keyword,
            std::optional<OpAsmParser::UnresolvedOperand> &operand,
            Type &type) {
  if (failed(parser.parseOptionalKeyword(keyword)))
    return success();
  return parseTypedOperand(parser, operand.emplace(), type);
}

static void printClause(OpAsmPrinter &printer, Operation *, StringRef keyword,
                        Value operand, Type type) {
  if (!operand)
    return;
  printer.printNewline();
  printer << "    " << keyword << '(' << operand << " : " << type << ')';
}

#define GET_OP_CLASSES
#include "ccv/Dialect/IR/CCVOps.cpp.inc"

void VarlenCausalConvOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  constexpr std::array outputs = {Operand::Output, Operand::FinalState,
                                  Operand::StateUpdate};
  for (auto [result, output] : llvm::zip(getResults(), outputs))
    setName(result, ccv::getName(output));
}

//===----------------------------------------------------------------------===//
// Operands and effects
//===----------------------------------------------------------------------===//

Value VarlenCausalConvOp::getArray(Operand operand) {
  OperandRange group = getODSOperands(llvm::to_underlying(operand));
  return group.empty() ? Value() : group.front();
}

MutableOperandRange VarlenCausalConvOp::getDpsInitsMutable() {
  unsigned first = getOutputMutable().getOperandNumber();
  return MutableOperandRange(*this, first, getNumOperands() - first);
}

void VarlenCausalConvOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : getOperation()->getOpOperands()) {
    if (!isa<BaseMemRefType>(operand.get().getType()))
      continue;
    if (isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

//===----------------------------------------------------------------------===//
// Shape inference
//===----------------------------------------------------------------------===//

/// Returns the shapes of `output`, `final_state` and, if `capacity` is given,
/// `state_update`.
static ReifiedRankedShapedTypeDims
inferShapes(OpBuilder &builder, Location loc, Value input, Value initialState,
            std::optional<int64_t> capacity) {
  SmallVector<OpFoldResult> output = tensor::getMixedSizes(builder, loc, input);
  SmallVector<OpFoldResult> state =
      tensor::getMixedSizes(builder, loc, initialState);
  ReifiedRankedShapedTypeDims shapes = {output, state};
  if (capacity)
    shapes.push_back({state[0], builder.getIndexAttr(*capacity), output[1]});
  return shapes;
}

VarlenCausalConvOp VarlenCausalConvOp::createWithEmptyDestinations(
    OpBuilder &builder, Location loc, Value input, Value weight, Value offsets,
    Value bias, Value initialState, Value captureCount,
    const Attributes &attributes) {
  std::optional<int64_t> capacity;
  if (captureCount)
    capacity = attributes.captureCapacity;
  SmallVector<Value> empty;
  for (ArrayRef<OpFoldResult> shape :
       inferShapes(builder, loc, input, initialState, capacity))
    empty.push_back(tensor::EmptyOp::create(builder, loc, shape,
                                            getElementTypeOrSelf(input)));
  return create(builder, loc, input, weight, offsets, bias, initialState,
                captureCount, empty[0], empty[1], capacity ? empty[2] : Value(),
                StringRef(attributes.activation), attributes.dilation,
                attributes.captureCapacity);
}

LogicalResult
VarlenCausalConvOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                     Adaptor adaptor,
                                     SmallVectorImpl<Type> &types) {
  for (Value destination :
       {adaptor.getOutput(), adaptor.getFinalState(), adaptor.getStateUpdate()})
    if (destination && isa<TensorType>(destination.getType()))
      types.push_back(destination.getType());
  return success();
}

LogicalResult
VarlenCausalConvOp::reifyResultShapes(OpBuilder &builder,
                                      ReifiedRankedShapedTypeDims &shapes) {
  if (!hasPureTensorSemantics())
    return success();
  std::optional<int64_t> capacity;
  if (getStateUpdate())
    capacity = getStateUpdateCapacity();
  shapes =
      inferShapes(builder, getLoc(), getInput(), getInitialState(), capacity);

  // A result may know a size that the inputs do not.
  for (auto [shape, type] : llvm::zip_equal(shapes, getResultTypes()))
    for (auto [size, known] :
         llvm::zip_equal(shape, cast<ShapedType>(type).getShape()))
      if (ShapedType::isStatic(known))
        size = builder.getIndexAttr(known);
  return success();
}

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

static ElementType classify(Type type) {
  if (type.isF32())
    return ElementType::F32;
  if (type.isF16())
    return ElementType::F16;
  if (type.isBF16())
    return ElementType::BF16;
  return type.isSignlessInteger(32) ? ElementType::I32
                                    : ElementType::Unsupported;
}

static ArrayType describe(ShapedType type, llvm::StringSaver &strings) {
  static_assert(ArrayType::dynamic == ShapedType::kDynamic);
  ElementType elementType = classify(type.getElementType());
  ArrayType described = type.hasRank()
                            ? ArrayType::get(elementType, type.getShape())
                            : ArrayType{elementType};
  if (elementType == ElementType::Unsupported) {
    std::string name;
    llvm::raw_string_ostream(name) << type.getElementType();
    described.unsupportedTypeName = strings.save(name);
  }
  return described;
}

/// Checks that the operands are all tensors or all strided memrefs.
static LogicalResult verifyContainers(VarlenCausalConvOp op) {
  bool onTensors = isa<TensorType>(op.getInput().getType());
  for (Operand operand : allOperands) {
    Value array = op.getArray(operand);
    if (!array)
      continue;
    auto memref = dyn_cast<MemRefType>(array.getType());
    if (onTensors ? !memref : memref && memref.isStrided())
      continue;
    return op.emitError() << StringRef(getName(operand)) << ": expected a "
                          << (onTensors ? "tensor" : "strided memref")
                          << ", found " << array.getType();
  }
  return success();
}

LogicalResult VarlenCausalConvOp::verify() {
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver strings(allocator);
  PerOperand<ArrayType> types;
  for (Operand operand : allOperands)
    if (Value array = getArray(operand))
      types[operand] = describe(cast<ShapedType>(array.getType()), strings);

  Status status = checkSignature(
      {getActivation().str(), getDilation(), getStateUpdateCapacity()}, types);
  if (status.failed())
    return emitError(status.getMessage());
  if (failed(verifyContainers(*this)))
    return failure();

  SmallVector<Type> expected;
  if (hasPureTensorSemantics())
    llvm::append_range(expected, getDpsInits().getTypes());
  if (!llvm::equal(expected, getResultTypes()))
    return emitError("C11: results: expected the destinations' types (")
           << expected << "), found (" << getResultTypes() << ")";
  return success();
}
