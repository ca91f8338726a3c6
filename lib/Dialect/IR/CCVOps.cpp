//===- CCVOps.cpp - The ccv operations ------------------------------------===//

#include "ccv/Dialect/IR/CCVOps.h"

#include "Regions.h"
#include "Upgrade.h"
#include "ccv/Contract/Constraints.h"
#include "ccv/Support/Errors.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/CastInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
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

template <typename OpT>
static LogicalResult readDictionary(DialectBytecodeReader &reader,
                                    OperationState &state) {
  Attribute dictionary;
  if (failed(readStoredProperties(reader, OpT::getKind(), dictionary)))
    return failure();
  auto &properties = state.getOrAddProperties<typename OpT::Properties>();
  if (!dictionary)
    return success();
  return Upgrading<OpT>::setPropertiesFromAttr(
      properties, dictionary, [&] { return reader.emitError(); });
}

/// Returns which operands the op's results stand for.
static SmallVector<Operand> getOutputs(StatefulOp op) {
  return llvm::filter_to_vector(allOperands, [&](Operand operand) {
    return isOutput(operand) && op.getArray(operand);
  });
}

static void nameResults(StatefulOp op, OpAsmSetValueNameFn setName) {
  for (auto [result, output] : llvm::zip(op->getResults(), getOutputs(op)))
    setName(result, getName(output));
}

//===----------------------------------------------------------------------===//
// Destinations and effects
//===----------------------------------------------------------------------===//

static MutableOperandRange getDestinations(StatefulOp op) {
  SmallVector<Operand> outputs = getOutputs(op);
  unsigned first =
      outputs.empty() ? 0 : op.getUse(outputs[0])->getOperandNumber();
  return MutableOperandRange(op, first, outputs.size());
}

static void
collectEffects(StatefulOp op,
               SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (Operand operand : allOperands)
    for (OpOperand &use : op.getUses(operand)) {
      if (!isa<BaseMemRefType>(use.get().getType()))
        continue;
      if (getInfo(operand).role != Role::Written)
        effects.emplace_back(MemoryEffects::Read::get(), &use);
      if (isOutput(operand))
        effects.emplace_back(MemoryEffects::Write::get(), &use);
    }
}

//===----------------------------------------------------------------------===//
// Shape inference
//===----------------------------------------------------------------------===//

/// Returns the shape of one output. `perSequence` is any operand whose first
/// size is B, which only a capture needs.
static SmallVector<OpFoldResult> inferShape(OpBuilder &builder, Location loc,
                                            Operand output, Value input,
                                            Value state, Value perSequence,
                                            int64_t capacity) {
  if (output != Operand::StateUpdate)
    return tensor::getMixedSizes(builder, loc,
                                 output == Operand::Output ? input : state);
  return {tensor::getMixedSize(builder, loc, perSequence, 0),
          builder.getIndexAttr(capacity),
          tensor::getMixedSize(builder, loc, input, 1)};
}

static LogicalResult reifyShapes(StatefulOp op, OpBuilder &builder,
                                 ReifiedRankedShapedTypeDims &shapes) {
  Value state = op.getArray(getOldState(op.getKind()));
  Value perSequence =
      op.getKind() == OpKind::Varlen ? state : op.getArray(Operand::Slots);
  if (!perSequence)
    perSequence = op.getArray(Operand::StateUpdate);
  for (auto [type, output] : llvm::zip(op->getResultTypes(), getOutputs(op))) {
    shapes.push_back(
        op.isGradient()
            ? tensor::getMixedSizes(builder, op.getLoc(), op.getArray(output))
            : inferShape(builder, op.getLoc(), output,
                         op.getArray(Operand::Input), state, perSequence,
                         op.getContractAttributes().captureCapacity));
    // A result may know a size that the inputs do not.
    for (auto [size, known] :
         llvm::zip_equal(shapes.back(), cast<ShapedType>(type).getShape()))
      if (ShapedType::isStatic(known))
        size = builder.getIndexAttr(known);
  }
  return success();
}

static LogicalResult appendTensorTypes(ArrayRef<Value> destinations,
                                       SmallVectorImpl<Type> &types) {
  for (Value destination : destinations)
    if (destination && isa<TensorType>(destination.getType()))
      types.push_back(destination.getType());
  return success();
}

LogicalResult
VarlenCausalConvOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                     Adaptor op, SmallVectorImpl<Type> &types) {
  return appendTensorTypes(
      {op.getOutput(), op.getFinalState(), op.getStateUpdate()}, types);
}

LogicalResult
PooledCausalConvOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                     Adaptor op, SmallVectorImpl<Type> &types) {
  return appendTensorTypes(
      {op.getOutput(), op.getStatePool(), op.getStateUpdate()}, types);
}

LogicalResult CommitStateOp::inferReturnTypes(MLIRContext *,
                                              std::optional<Location>,
                                              Adaptor op,
                                              SmallVectorImpl<Type> &types) {
  return appendTensorTypes(op.getStatePool(), types);
}

LogicalResult
VarlenCausalConvGradOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                         Adaptor op,
                                         SmallVectorImpl<Type> &types) {
  return appendTensorTypes({op.getInputGrad(), op.getWeightGrad(),
                            op.getBiasGrad(), op.getInitialStateGrad(),
                            op.getScratch()},
                           types);
}

//===----------------------------------------------------------------------===//
// Builders
//===----------------------------------------------------------------------===//

void ccv::addEmptyDestinations(ImplicitLocOpBuilder &b,
                               PerOperand<Value> &arrays,
                               const Attributes &attributes) {
  Value input = *arrays[Operand::Input];
  Value state = arrays[Operand::InitialState].value_or(nullptr);
  Value counts = arrays[Operand::CaptureCount].value_or(nullptr);
  auto add = [&](Operand output) {
    arrays[output] = tensor::EmptyOp::create(
        b,
        inferShape(b, b.getLoc(), output, input, state, state ? state : counts,
                   attributes.captureCapacity),
        getElementTypeOrSelf(input));
  };
  add(Operand::Output);
  if (state)
    add(Operand::FinalState);
  if (counts)
    add(Operand::StateUpdate);
}

VarlenCausalConvOp VarlenCausalConvOp::createWithEmptyDestinations(
    OpBuilder &builder, Location loc, Value input, Value weight, Value offsets,
    Value bias, Value initialState, Value captureCount,
    const Attributes &attributes, Value kernelDelta, Value previousMask) {
  PerOperand<Value> arrays;
  arrays[Operand::Input] = input;
  arrays[Operand::Weight] = weight;
  arrays[Operand::Offsets] = offsets;
  arrays[Operand::Bias] = bias;
  arrays[Operand::InitialState] = initialState;
  arrays[Operand::CaptureCount] = captureCount;
  arrays[Operand::KernelDelta] = kernelDelta;
  arrays[Operand::PreviousMask] = previousMask;
  ImplicitLocOpBuilder b(loc, builder);
  addEmptyDestinations(b, arrays, attributes);
  return cast<VarlenCausalConvOp>(*createOp(b, getKind(), arrays, attributes));
}

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

ElementType ccv::classify(Type type) {
  if (type.isF32())
    return ElementType::F32;
  if (type.isF16())
    return ElementType::F16;
  if (type.isBF16())
    return ElementType::BF16;
  if (type.isSignlessInteger(1))
    return ElementType::Bool;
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
static LogicalResult verifyContainers(StatefulOp op) {
  bool onTensors = isa<TensorType>(op->getOperand(0).getType());
  for (OpOperand &use : op->getOpOperands()) {
    Value array = use.get();
    if (!isa<ShapedType>(array.getType()))
      continue;
    auto memref = dyn_cast<MemRefType>(array.getType());
    if (onTensors ? !memref : memref && memref.isStrided())
      continue;
    return op.emitError() << describeUse(op, use) << ": expected a "
                          << (onTensors ? "tensor" : "strided memref")
                          << ", found " << array.getType();
  }
  return success();
}

/// Looks through the casts that change only what a type says.
static Value stripCasts(Value buffer) {
  while (auto cast = buffer.getDefiningOp<CastOpInterface>()) {
    if (!isa<ViewLikeOpInterface>(*cast))
      break;
    buffer = cast->getOperand(0);
  }
  return buffer;
}

/// Refuses the overlaps that need no analysis to see.
static LogicalResult verifyOutputMemory(StatefulOp op, Operand output) {
  Value written = op.getArray(output);
  auto type = cast<MemRefType>(written.getType());
  if (llvm::is_contained(type.getShape(), 0) ||
      (isState(output) && op.getStateWidth() == 0) ||
      (output == Operand::StateUpdate && !op.capturesTokens()))
    return success();
  auto refuse = [&](std::string_view expected, const std::string &found) {
    return op.emitError(
        violation("memory", getName(output), expected, found).getMessage());
  };
  for (auto [size, stride] :
       llvm::zip_equal(type.getShape(), type.getStridesAndOffset().first))
    if (size > 1 && stride == 0)
      return refuse("an address for each element", "strides that repeat one");
  for (OpOperand &use : op->getOpOperands()) {
    Operand operand = op.identify(use);
    bool mayShare = operand == output ||
                    (isState(output) && operand == getInPlaceSource(output)) ||
                    (output == Operand::Output && op.mayBeOutput(use));
    if (!mayShare && stripCasts(use.get()) == stripCasts(written))
      return refuse("memory of its own",
                    "an overlap with " + describeUse(op, use));
  }
  return success();
}

llvm::Error ccv::checkTypes(OpKind kind, const Attributes &attributes,
                            const PerOperand<ShapedType> &types) {
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver strings(allocator);
  PerOperand<ArrayType> described;
  for (Operand operand : allOperands)
    if (types[operand])
      described[operand] = describe(*types[operand], strings);
  return toError(checkConstraints(kind, attributes, described));
}

static ShapedType withElements(Value array, Type elementType) {
  return cast<ShapedType>(array.getType()).cloneWith(std::nullopt, elementType);
}

static LogicalResult verifyOp(StatefulOp op) {
  PerOperand<ShapedType> types;
  for (Operand operand : allOperands)
    if (Value array = op.getArray(operand))
      types[operand] = cast<ShapedType>(array.getType());
  if (failed(verifyRegionSignatures(op)))
    return failure();
  // The convolution itself sees what its regions give and take.
  if (op.getProducer())
    types[Operand::Input] =
        withElements(op.getArray(Operand::Input), op.getDataType());
  if (Block *consumer = op.getConsumer().body)
    types[Operand::Output] = withElements(op.getArray(Operand::Output),
                                          consumer->getArgument(0).getType());
  if (llvm::Error error =
          checkTypes(op.getKind(), op.getContractAttributes(), types))
    return op.emitError(toString(std::move(error)));
  // A tensor has no strides, and can always be collapsed.
  if (op.isStacked() && (op.isOnTensors() || op->getNumRegions() > 0))
    return op.emitError("C1: input: expected shape [N, C] ")
           << (op.isOnTensors() ? "on tensors" : "with regions") << ", found "
           << op.getArray(Operand::Input).getType();
  if (failed(verifyFusedShapes(op)) || failed(verifyContainers(op)))
    return failure();

  for (Operand output : getOutputs(op))
    if (!op.isOnTensors() && failed(verifyOutputMemory(op, output)))
      return failure();

  SmallVector<Type> expected;
  if (op.isOnTensors())
    llvm::append_range(expected, OperandRange(getDestinations(op)).getTypes());
  if (!llvm::equal(expected, op->getResultTypes()))
    return op.emitError("C11: results: expected the destinations' types (")
           << expected << "), found (" << op->getResultTypes() << ")";
  return success();
}

#define GET_OP_CLASSES
#include "ccv/Dialect/IR/CCVOps.cpp.inc"
