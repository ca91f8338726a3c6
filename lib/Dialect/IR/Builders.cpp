//===- Builders.cpp - Create an op from a table of operands ---------------===//

#include "Regions.h"
#include "ccv/Dialect/IR/CCVOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;

/// Fills `body` with `token * gate + residual`, as far as those are given.
static Fused buildGate(Block &body, Location loc, std::optional<Value> gate,
                       std::optional<Value> residual) {
  Fused fused{&body};
  Type type = getElementTypeOrSelf(gate ? *gate : *residual);
  auto take = [&](Value array) {
    fused.inputs.push_back(array);
    return body.addArgument(type, loc);
  };
  auto b = ImplicitLocOpBuilder(loc, loc.getContext());
  b.setInsertionPointToStart(&body);
  Value value = body.addArgument(type, loc);
  if (gate)
    value = arith::MulFOp::create(b, value, take(*gate));
  if (residual)
    value = arith::AddFOp::create(b, value, take(*residual));
  YieldOp::create(b, value);
  return fused;
}

/// Adds a region with a copy of `body`, which may be null.
static Region &addRegion(OperationState &state, Block *body) {
  Region &region = *state.addRegion();
  if (!body)
    return region;
  Block &copy = region.emplaceBlock();
  IRMapping mapping;
  for (Value argument : body->getArguments())
    mapping.map(argument,
                copy.addArgument(argument.getType(), argument.getLoc()));
  for (Operation &op : *body)
    copy.push_back(op.clone(mapping));
  return region;
}

static void addAttributes(Builder &b, OperationState &state, OpKind kind,
                          const Attributes &attributes) {
  for (AttrKind attr : allAttrKinds) {
    const AttrInfo &info = getInfo(attr);
    if (!isSpecialized(kind, attr))
      continue;
    if (info.integer && attributes.*info.integer != info.defaultNumber)
      state.addAttribute(info.name,
                         b.getI64IntegerAttr(attributes.*info.integer));
    if (info.text && attributes.*info.text != info.choices.front().name)
      state.addAttribute(info.name, b.getStringAttr(attributes.*info.text));
  }
}

/// A destination that is a tensor gives a result too.
static void addOperands(Builder &b, OperationState &state, OpKind kind,
                        const PerOperand<Value> &arrays, const Fusion &fusion) {
  SmallVector<int32_t> segmentSizes;
  for (Operand operand : allOperands) {
    if (!hasGroup(kind, operand))
      continue;
    Value array = arrays[operand].value_or(nullptr);
    ValueRange group = array ? ValueRange(array) : ValueRange();
    if (operand == Operand::InputGate)
      group = fusion.producer.inputs;
    if (operand == Operand::OutputGate)
      group = fusion.consumer.inputs;
    state.addOperands(group);
    segmentSizes.push_back(group.size());
    if (array && isOutput(operand) && isa<TensorType>(array.getType()))
      state.addTypes(array.getType());
  }
  state.addAttribute("operandSegmentSizes",
                     b.getDenseI32ArrayAttr(segmentSizes));
}

StatefulOp ccv::createOp(ImplicitLocOpBuilder &b, OpKind kind,
                         const PerOperand<Value> &arrays,
                         const Attributes &attributes, Fusion fusion) {
  Block producer, consumer;
  if (arrays[Operand::InputGate])
    fusion.producer = buildGate(producer, b.getLoc(),
                                arrays[Operand::InputGate], std::nullopt);
  if (arrays[Operand::OutputGate] || arrays[Operand::Residual])
    fusion.consumer =
        buildGate(consumer, b.getLoc(), arrays[Operand::OutputGate],
                  arrays[Operand::Residual]);

  OperationState state(b.getLoc(), "ccv." + std::string(getName(kind)));
  addOperands(b, state, kind, arrays, fusion);
  addAttributes(b, state, kind, attributes);
  if (fusion.producer || fusion.consumer) {
    Region &first = addRegion(state, fusion.producer.body);
    completeRegions(first, addRegion(state, fusion.consumer.body), b.getLoc());
  }
  return cast<StatefulOp>(b.OpBuilder::create(state));
}

PerOperand<Value> ccv::getArrays(StatefulOp op) {
  PerOperand<Value> arrays;
  for (Operand operand : allOperands)
    if (Value array = op.getArray(operand))
      arrays[operand] = array;
  return arrays;
}

StatefulOp ccv::createLike(OpBuilder &builder, StatefulOp op,
                           const PerOperand<Value> &arrays,
                           const Fusion &fusion) {
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Attributes attributes = op.getContractAttributes();
  if (!arrays[Operand::CaptureCount])
    attributes.captureCapacity = 0;
  StatefulOp created = createOp(b, op.getKind(), arrays, attributes, fusion);
  created->setDiscardableAttrs(llvm::to_vector(op->getDiscardableAttrs()));
  return created;
}

void ccv::replaceWithOperands(RewriterBase &rewriter, StatefulOp op,
                              const PerOperand<Value> &arrays) {
  StatefulOp created = createLike(rewriter, op, arrays, op.getFusion());
  auto results =
      llvm::map_to_vector(op->getResults(), [&](OpResult result) -> Value {
        OpOperand *destination =
            cast<DestinationStyleOpInterface>(*op).getTiedOpOperand(result);
        OpOperand *kept = created.getUse(op.identify(*destination));
        return kept ? cast<DestinationStyleOpInterface>(*created)
                          .getTiedOpResult(kept)
                    : Value();
      });
  rewriter.replaceOp(op, results);
}
