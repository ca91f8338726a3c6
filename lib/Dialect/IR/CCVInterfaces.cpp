//===- CCVInterfaces.cpp - What the ccv ops share -------------------------===//

#include "ccv/Dialect/IR/CCVOps.h"

#include "Regions.h"
#include "Upgrade.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;

#include "ccv/Dialect/IR/CCVInterfaces.cpp.inc"

std::array<Dim, 3> ccv::getFusedDims(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  if (!shaped || shaped.getRank() == 0)
    return {};
  if (shaped.getRank() == 1)
    return {Dim::Channels};
  return {Dim::Tokens, shaped.getDimSize(1) == 1 ? Dim::One : Dim::Channels};
}

bool ccv::isFusedElementType(Type type) {
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                              type.getIntOrFloatBitWidth());
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

Attributes StatefulOp::getContractAttributes() {
  Attributes attributes;
  for (AttrKind attr : allAttrKinds) {
    const AttrInfo &info = getInfo(attr);
    Attribute value =
        getOperation()->getInherentAttr(info.name).value_or(nullptr);
    if (value && info.integer)
      attributes.*info.integer = cast<IntegerAttr>(value).getInt();
    else if (value)
      attributes.*info.text = cast<StringAttr>(value).str();
  }
  if (convolves() && !getUse(Operand::Offsets))
    attributes.tokensPerSequence = ArrayType::dynamic;
  return attributes;
}

Attribute StatefulOp::getSchedule() {
  return upgradeSchedule(getKind(),
                         getOperation()->getAttr(CCVDialect::scheduleAttrName));
}

MutableArrayRef<OpOperand> StatefulOp::getUses(Operand operand) {
  OpKind kind = getKind();
  if (!hasGroup(kind, operand))
    return {};
  unsigned group = llvm::count_if(allOperands, [&](Operand other) {
    return other < operand && hasGroup(kind, other);
  });
  auto [index, length] = getODSOperandIndexAndLength(group);
  return getOperation()->getOpOperands().slice(index, length);
}

OpOperand *StatefulOp::getUse(Operand operand) {
  MutableArrayRef<OpOperand> uses = getUses(operand);
  return uses.size() == 1 && !isFused(operand) ? uses.begin() : nullptr;
}

Value StatefulOp::getArray(Operand operand) {
  OpOperand *use = getUse(operand);
  return use ? use->get() : Value();
}

Operand StatefulOp::identify(OpOperand &use) {
  return *llvm::find_if(allOperands, [&](Operand operand) {
    return llvm::is_contained(llvm::make_pointer_range(getUses(operand)), &use);
  });
}

std::array<Dim, 3> StatefulOp::getDims(OpOperand &use) {
  Operand operand = identify(use);
  return isFused(operand) ? getFusedDims(use.get().getType())
                          : ccv::getDims(operand, isStacked());
}

bool StatefulOp::mayBeOutput(OpOperand &use) {
  Type type = use.get().getType();
  return identify(use) == Operand::OutputGate &&
         getDims(use)[0] == Dim::Tokens &&
         getElementTypeOrSelf(type) ==
             getElementTypeOrSelf(getArray(Operand::Output));
}

static Fused getFused(StatefulOp op, unsigned region, Operand group) {
  Fused fused;
  if (region < op->getNumRegions() && !isIdentity(op->getRegion(region)))
    fused.body = &op->getRegion(region).front();
  for (OpOperand &use : op.getUses(group))
    fused.inputs.push_back(use.get());
  return fused;
}

Fused StatefulOp::getProducer() {
  return getFused(*this, 0, Operand::InputGate);
}

Fused StatefulOp::getConsumer() {
  return getFused(*this, 1, Operand::OutputGate);
}

bool StatefulOp::consumesPadding() {
  Block *body = getConsumer().body;
  return body && cast<YieldOp>(body->back()).getOnPadding();
}

bool StatefulOp::reads(OpOperand &use) {
  return getInfo(identify(use)).role != Role::Written;
}

bool StatefulOp::isOnTensors() {
  return isa<TensorType>(getOperation()->getOperand(0).getType());
}

bool StatefulOp::isStacked() {
  return convolves() &&
         cast<ShapedType>(getArray(Operand::Input).getType()).getRank() == 3;
}

bool StatefulOp::hasAdjacentTokens(Operand operand) {
  Value array = getArray(operand);
  // Tensors bufferize to the identity layout.
  auto type = array ? dyn_cast<MemRefType>(array.getType()) : MemRefType();
  return type && !type.isLastDimUnitStride() &&
         type.getStridesAndOffset().first[type.getRank() - 2] == 1;
}

bool StatefulOp::capturesTokens() {
  return getArray(Operand::StateUpdate) &&
         getContractAttributes().captureCapacity > 0;
}

Type StatefulOp::getDataType() {
  if (Block *body = getProducer().body)
    return body->back().getOperand(0).getType();
  return getElementTypeOrSelf(getArray(getTokens(getKind())));
}

Type StatefulOp::getStateType() {
  return getElementTypeOrSelf(getArray(getOldState(getKind())));
}

StateLayout StatefulOp::getLayoutKind() {
  return getContractAttributes().get<StateLayout>(AttrKind::StateLayout);
}

Activation StatefulOp::getActivationKind() {
  return getContractAttributes().get<Activation>(AttrKind::Activation);
}

int64_t StatefulOp::getNumTaps() {
  Value weight = getArray(Operand::Weight);
  return weight ? cast<ShapedType>(weight.getType()).getDimSize(2) : 1;
}

std::optional<int64_t> StatefulOp::getStateWidth() {
  Value pool = getArray(Operand::StatePool);
  if (!pool)
    return getHistorySize();
  auto type = cast<ShapedType>(pool.getType());
  return type.isDynamicDim(2) ? std::nullopt
                              : std::optional(type.getDimSize(2));
}

/// Returns a buffer that has no data, and only the sizes that a kernel fixes.
static Buffer describe(StatefulOp op, Operand operand) {
  auto type = cast<ShapedType>(op.getArray(operand).getType());
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref)
    memref = MemRefType::get(type.getShape(), type.getElementType());
  Type element =
      operand == Operand::Input ? op.getDataType() : type.getElementType();
  Buffer buffer{ArrayType::get(classify(element), type.getShape())};
  llvm::copy(memref.getStridesAndOffset().first, buffer.strides.begin());
  // A static 0 or 1 for N, B, C or S must not excuse a stride.
  for (auto [size, dim] :
       llvm::zip(buffer.type.shape, getDims(operand, op.isStacked())))
    if (!isSpecialized(dim))
      size = ArrayType::dynamic;
  if (isState(operand))
    buffer.type.shape.back() = *op.getStateWidth();
  return buffer;
}

std::optional<Specialization> StatefulOp::getSpecialization() {
  if (!getStateWidth())
    return std::nullopt;
  Call call{getKind(), getContractAttributes()};
  for (Operand operand : allOperands)
    if (getArray(operand))
      call.buffers[operand] = describe(*this, operand);
  Specialization kernel = Specialization::get(call);
  if (kernel.get(AttrKind::CaptureCapacity) == ArrayType::dynamic)
    return std::nullopt;

  for (const auto &[fused, gate, least] :
       {std::tuple(getProducer(), Operand::InputGate, 1),
        {getConsumer(), Operand::OutputGate, 1},
        {getConsumer(), Operand::Residual, 2}})
    if (llvm::count_if(ValueRange(fused.inputs).getTypes(), isPerElement) >=
        least)
      kernel.setOrder(gate, MemoryOrder::Packed);
  return kernel;
}
