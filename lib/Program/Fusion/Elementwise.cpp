//===- Elementwise.cpp - One view of every elementwise op -----------------===//

#include "Elementwise.h"

#include "ccv/Dialect/IR/CCVOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace ccv;
using namespace mlir;

static bool isScalarOpOnTensors(Operation *op) {
  return isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
         OpTrait::hasElementwiseMappableTraits(op);
}

static bool isElementwiseLinalg(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured && structured.hasPureTensorSemantics() &&
         structured.getNumReductionLoops() == 0 &&
         structured.getIndexingMapsArray().back().isPermutation() &&
         llvm::all_of(structured.getIndexingMapsArray(), [](AffineMap map) {
           return map.isProjectedPermutation(/*allowZeroInResults=*/true);
         });
}

static bool isElementwise(Operation *op) {
  auto isPlain = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor ? !tensor.getEncoding() : !isa<ShapedType>(type);
  };
  return op && op->getDialect() && op->getNumResults() == 1 &&
         isa<TensorType>(op->getResultTypes().front()) &&
         isPlain(op->getResultTypes().front()) &&
         llvm::all_of(op->getOperandTypes(), isPlain) &&
         (isa<tensor::CastOp, tensor::SplatOp>(op) || isScalarOpOnTensors(op) ||
          isElementwiseLinalg(op));
}

/// Returns the element in the body. A constant needs no argument.
Value Elementwise::take(OpBuilder &b, Access input) {
  Location loc = input.value.getLoc();
  Attribute constant;
  if (matchPattern(input.value, m_Constant(&constant))) {
    if (auto splat = dyn_cast<SplatElementsAttr>(constant))
      constant = splat.getSplatValue<Attribute>();
    if (isa<FloatAttr, IntegerAttr>(constant))
      return arith::ConstantOp::create(b, loc, cast<TypedAttr>(constant));
  }
  if (!isa<TensorType>(input.value.getType()))
    input.map = AffineMap::get(input.map.getNumDims(), 0, b.getContext());
  inputs.push_back(input);
  return body->addArgument(getElementTypeOrSelf(input.value), loc);
}

Value Elementwise::buildScalarOp(OpBuilder &b, Operation *op) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  AffineMap identity = b.getMultiDimIdentityMap(type.getRank());
  if (isa<tensor::CastOp, tensor::SplatOp>(op))
    return take(b, {op->getOperand(0), identity});
  IRMapping elements;
  for (Value operand : op->getOperands())
    if (!elements.contains(operand))
      elements.map(operand, take(b, {operand, identity}));
  Value element = b.clone(*op, elements)->getResult(0);
  element.setType(type.getElementType());
  return element;
}

Value Elementwise::buildLinalgBody(OpBuilder &b, Operation *op) {
  auto structured = cast<linalg::LinalgOp>(op);
  AffineMap toLoops =
      inversePermutation(structured.getIndexingMapsArray().back());
  IRMapping elements;
  for (OpOperand *use : structured.getOpOperandsMatchingBBargs())
    if (Value element = structured.getMatchingBlockArgument(use);
        !element.use_empty()) {
      AffineMap map = structured.getMatchingIndexingMap(use).compose(toLoops);
      elements.map(element, take(b, {use->get(), map}));
    }
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  for (Value scalar : captured)
    if (!isa<ShapedType>(scalar.getType()))
      elements.map(scalar, take(b, {scalar, toLoops}));
  for (Operation &nested : structured.getBlock()->without_terminator())
    b.clone(nested, elements);
  return elements.lookupOrDefault(structured.getBlock()->back().getOperand(0));
}

std::optional<Elementwise> Elementwise::match(Operation *op) {
  if (!isElementwise(op))
    return std::nullopt;
  Elementwise result;
  OpBuilder b(op->getContext());
  b.setInsertionPointToStart(result.body.get());
  YieldOp::create(b, op->getLoc(),
                  isa<linalg::LinalgOp>(op) ? result.buildLinalgBody(b, op)
                                            : result.buildScalarOp(b, op));
  return result;
}

int64_t ccv::countSteps(Block &body) {
  return llvm::count_if(
      body, [](Operation &op) { return !isa<arith::ConstantOp, YieldOp>(op); });
}

int64_t Elementwise::getCost() const { return countSteps(*body); }

bool Elementwise::isBroadcast() const {
  return getCost() == 0 && llvm::none_of(inputs, [](const Access &input) {
           return input.map.isPermutation();
         });
}

/// Returns an operand that has the shape of `tensor`, or null.
static Value findShapeSource(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (auto convolution = dyn_cast_if_present<StatefulOp>(op))
    return tensor == op->getResult(0) ? convolution.getArray(Operand::Input)
                                      : nullptr;
  if (!isElementwise(op) || isa<tensor::SplatOp>(op))
    return nullptr;
  // That is the destination of a linalg op, and no condition of a select.
  return op->getOperands().back();
}

void ccv::forwardDims(Operation *root) {
  root->walk([](tensor::DimOp dim) {
    while (Value source = findShapeSource(dim.getSource()))
      dim.getSourceMutable().assign(source);
  });
}
