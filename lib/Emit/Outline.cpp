//===- Outline.cpp - Move an op into a function ---------------------------===//

#include "ccv/Emit/Outline.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

static SetVector<Value> getCaptures(Operation *op) {
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(op->getRegions(), captures);
  return captures;
}

SmallVector<Value> ccv::getInputs(Operation *op) {
  SmallVector<Value> inputs(op->getOperands());
  for (Value value : getCaptures(op))
    if (!matchPattern(value, m_Constant()))
      inputs.push_back(value);
  return inputs;
}

Operation *ccv::cloneWithInputs(OpBuilder &b, Operation *op,
                                ValueRange inputs) {
  IRMapping mapping;
  size_t next = op->getNumOperands();
  for (Value value : getCaptures(op))
    if (matchPattern(value, m_Constant()))
      b.clone(*value.getDefiningOp(), mapping);
    else
      mapping.map(value, inputs[next++]);
  Operation *clone = b.clone(*op, mapping);
  clone->setOperands(inputs.take_front(op->getNumOperands()));
  return clone;
}

bool ccv::isHostCode(Operation *op) {
  for (Operation *parent = op->getParentOp(); parent;
       parent = parent->getParentOp()) {
    if (isa<func::FuncOp>(parent))
      return isa_and_present<ModuleOp>(parent->getParentOp());
    if (parent->getName().getDialectNamespace() == "gpu")
      return false;
  }
  return false;
}
