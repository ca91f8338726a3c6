//===- Builders.cpp - Create an op from a table of operands ---------------===//

#include "Builders.h"
#include "Regions.h"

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

/// Sets the attributes that version 0.1 lacked, where they are not the default.
static void addLaterAttributes(Builder &b, OperationState &state,
                               const Attributes &attributes) {
  const Attributes defaults;
  for (auto [name, field] : {std::pair("pad_slot", &Attributes::padSlot),
                             {"group_size", &Attributes::groupSize},
                             {"delta_offset", &Attributes::deltaOffset}})
    if (attributes.*field != defaults.*field)
      state.addAttribute(name, b.getI64IntegerAttr(attributes.*field));
  if (attributes.stateLayout != defaults.stateLayout)
    state.addAttribute("state_layout", b.getStringAttr(attributes.stateLayout));
}

template <typename OpT>
static StatefulOp
createConvolution(ImplicitLocOpBuilder &b, const PerOperand<Value> &arrays,
                  const Attributes &attributes, Fusion fusion) {
  Block producer, consumer;
  if (arrays[Operand::InputGate])
    fusion.producer = buildGate(producer, b.getLoc(),
                                arrays[Operand::InputGate], std::nullopt);
  if (arrays[Operand::OutputGate] || arrays[Operand::Residual])
    fusion.consumer =
        buildGate(consumer, b.getLoc(), arrays[Operand::OutputGate],
                  arrays[Operand::Residual]);

  SmallVector<ValueRange> groups;
  for (Operand operand : allOperands) {
    const std::optional<Value> &array = arrays[operand];
    if (operand == Operand::InputGate)
      groups.emplace_back(fusion.producer.inputs);
    else if (operand == Operand::OutputGate)
      groups.emplace_back(fusion.consumer.inputs);
    else if (hasGroup(OpT::getKind(), operand))
      groups.push_back(array && *array ? ValueRange(*array) : ValueRange());
  }
  OperationState state(b.getLoc(), OpT::getOperationName());
  buildFromGroups<OpT>(state, groups, b.getStringAttr(attributes.activation),
                       b.getI64IntegerAttr(attributes.dilation),
                       b.getI64IntegerAttr(attributes.captureCapacity));
  addLaterAttributes(b, state, attributes);
  if (fusion.producer || fusion.consumer) {
    Region &first = addRegion(state, fusion.producer.body);
    completeRegions(first, addRegion(state, fusion.consumer.body), b.getLoc());
  }
  return cast<StatefulOp>(b.OpBuilder::create(state));
}

StatefulOp ccv::createOp(ImplicitLocOpBuilder &b, OpKind kind,
                         const PerOperand<Value> &arrays,
                         const Attributes &attributes, const Fusion &fusion) {
  if (kind == OpKind::Varlen)
    return createConvolution<VarlenCausalConvOp>(b, arrays, attributes, fusion);
  if (kind == OpKind::Pooled)
    return createConvolution<PooledCausalConvOp>(b, arrays, attributes, fusion);
  if (kind == OpKind::Grad) {
    auto get = [&](Operand operand) {
      return arrays[operand].value_or(Value());
    };
    return VarlenCausalConvGradOp::create(
        b, get(Operand::Input), get(Operand::Weight), get(Operand::Offsets),
        get(Operand::Bias), get(Operand::InitialState),
        get(Operand::OutputGrad), get(Operand::FinalStateGrad),
        get(Operand::InputGrad), get(Operand::WeightGrad),
        get(Operand::BiasGrad), get(Operand::InitialStateGrad),
        get(Operand::Scratch), StringRef(attributes.activation),
        attributes.dilation);
  }
  SmallVector<Value> taken;
  for (Operand operand : allOperands)
    if (takes(kind, operand) && arrays[operand].value_or(Value()))
      taken.push_back(*arrays[operand]);
  OperationState state(b.getLoc(), CommitStateOp::getOperationName());
  CommitStateOp::build(b, state, taken);
  addLaterAttributes(b, state, attributes);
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
