//===- Element.cpp - Follow one element through a program -----------------===//

#include "Element.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace ccv;
using namespace ccv::raising;
using namespace mlir;
using std::nullopt;
using std::optional;

Type Element::getType() const { return getElementTypeOrSelf(value); }

static Element at(Value value, ArrayRef<Linear> indices) {
  if (!isa<TensorType>(value.getType()) && !isInLinalgOp(value))
    return {value};
  return {value, llvm::to_vector<4>(indices)};
}

Element Element::getOperand(unsigned number) const {
  return at(value.getDefiningOp()->getOperand(number), indices);
}

Element Element::substitute(Symbol symbol, const Linear &replacement) const {
  Element result = *this;
  for (Linear &index : result.indices)
    index = index.substitute(symbol, replacement);
  return result;
}

optional<size_t> Element::findDim(Symbol symbol) const {
  for (auto [dim, index] : llvm::enumerate(indices))
    if (index.getFactor(symbol) != 0)
      return dim;
  return nullopt;
}

Element raising::spanWhole(Solver &solver, Value tensor) {
  Element element = {tensor};
  for (int64_t dim : llvm::seq(cast<ShapedType>(tensor.getType()).getRank())) {
    Linear size = solver.getSize(tensor, dim);
    element.indices.push_back(size == 1 ? 0 : Linear::of(solver.addAxis(size)));
  }
  return element;
}

SmallVector<Symbol> raising::getAxes(const Solver &solver,
                                     const Element &element) {
  SmallVector<Symbol> axes;
  for (const Linear &index : element.indices)
    axes.append(solver.getAxes(index));
  return axes;
}

bool raising::needsElements(OpOperand &use) {
  return !isa<tensor::DimOp>(use.getOwner());
}

Operation *raising::getUser(OpOperand &use) {
  Operation *parent = use.getOwner()->getParentOfType<linalg::LinalgOp>();
  return parent ? parent : use.getOwner();
}

//===----------------------------------------------------------------------===//
// One step back
//===----------------------------------------------------------------------===//

static bool isPlainTensor(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && !type.getEncoding() && !isInLinalgOp(value);
}

optional<Element> raising::readOperand(OpOperand &use, ArrayRef<Linear> loops) {
  Element element = {use.get()};
  if (!isa<ShapedType>(use.get().getType()))
    return element;
  AffineMap map =
      cast<linalg::LinalgOp>(use.getOwner()).getMatchingIndexingMap(&use);
  if (!isPlainTensor(use.get()) || map.getNumSymbols() != 0)
    return nullopt;
  for (AffineExpr expression : map.getResults()) {
    optional<Linear> index = Solver::evaluate(expression, loops);
    if (!index)
      return nullopt;
    element.indices.push_back(*index);
  }
  return element;
}

static optional<Element> stepFromScalar(Solver &solver, const Element &scalar) {
  if (auto argument = dyn_cast<BlockArgument>(scalar.value)) {
    auto op = dyn_cast<linalg::LinalgOp>(argument.getOwner()->getParentOp());
    if (!op)
      return nullopt;
    OpOperand *use = op.getOpOperandsMatchingBBargs()[argument.getArgNumber()];
    if (op.isDpsInit(use) && op.getNumReductionLoops() > 0)
      return nullopt;
    return readOperand(*use, scalar.indices);
  }
  auto extract = scalar.value.getDefiningOp<tensor::ExtractOp>();
  if (!extract || !isPlainTensor(extract.getTensor()))
    return nullopt;
  Element element = {extract.getTensor()};
  for (Value value : extract.getIndices()) {
    optional<Linear> index = solver.evaluate(value, scalar.indices);
    if (!index)
      return nullopt;
    element.indices.push_back(*index);
  }
  return element;
}

static Element stepFromSlice(Solver &solver, tensor::ExtractSliceOp slice,
                             ArrayRef<Linear> indices) {
  Element element = {slice.getSource()};
  llvm::SmallBitVector isDropped = slice.getDroppedDims();
  for (auto [dim, offset, size, stride] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getStaticSizes(),
                       slice.getStaticStrides())) {
    // A slice is in bounds.
    Linear index =
        solver.evaluate(offset, solver.getSize(slice.getSource(), dim),
                        stride ? std::max<int64_t>(size, 0) : 0);
    if (!isDropped[dim])
      index = index + indices.consume_front() * stride;
    element.indices.push_back(index);
  }
  return element;
}

/// Follows a reshape that only adds or drops dimensions of size 1.
static optional<Element> stepFromReshape(Solver &solver, Value source,
                                         const Element &element) {
  SmallVector<std::pair<Linear, Linear>> kept;
  for (auto [dim, index] : llvm::enumerate(element.indices))
    if (Linear size = solver.getSize(element.value, dim); size != 1)
      kept.emplace_back(index, size);
  Element result = {source};
  ArrayRef rest(kept);
  for (int64_t dim : llvm::seq(cast<ShapedType>(source.getType()).getRank())) {
    Linear size = solver.getSize(source, dim);
    if (size != 1 && (rest.empty() || !solver.isEqual(rest[0].second, size)))
      return nullopt;
    result.indices.push_back(size == 1 ? 0 : rest.consume_front().first);
  }
  return rest.empty() ? optional(result) : nullopt;
}

static bool isParallel(linalg::LinalgOp op) {
  return op.hasPureTensorSemantics() && op->getNumResults() == 1 &&
         op.getNumReductionLoops() == 0 && isMemoryEffectFree(op) &&
         op.getIndexingMapsArray().back().isPermutation();
}

static SmallVector<Linear> findLoops(linalg::LinalgOp op,
                                     ArrayRef<Linear> indices) {
  SmallVector<Linear> loops(indices.size());
  AffineMap map = op.getIndexingMapsArray().back();
  for (auto [dim, index] : llvm::enumerate(indices))
    loops[map.getDimPosition(dim)] = index;
  return loops;
}

static optional<Element> step(Solver &solver, const Element &element) {
  if (!element.isOfTensor())
    return stepFromScalar(solver, element);
  Operation *op = element.value.getDefiningOp();
  if (auto structured = dyn_cast_if_present<linalg::LinalgOp>(op);
      structured && isParallel(structured))
    return at(structured.getBlock()->back().getOperand(0),
              findLoops(structured, element.indices));
  if (!op || op->getNumOperands() == 0)
    return nullopt;
  Value source = op->getOperand(0);
  if (isa<tensor::SplatOp>(op))
    return Element{source};
  if (!isPlainTensor(source))
    return nullopt;
  if (isa<tensor::CastOp>(op))
    return Element{source, element.indices};
  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ReshapeOp>(
          op))
    return stepFromReshape(solver, source, element);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
      slice && ShapedType::isStaticShape(slice.getStaticStrides()))
    return stepFromSlice(solver, slice, element.indices);
  return nullopt;
}

//===----------------------------------------------------------------------===//
// Many steps
//===----------------------------------------------------------------------===//

Element raising::resolve(Solver &solver, Element element) {
  while (optional<Element> next = step(solver, element))
    element = *next;
  return element;
}

static bool isSlice(const Solver &solver, const Element &element) {
  SmallVector<Symbol> seen;
  for (const Linear &index : element.indices)
    for (auto [count, axis] : llvm::enumerate(solver.getAxes(index))) {
      if (count > 0 || index.getFactor(axis) < 0 ||
          llvm::is_contained(seen, axis))
        return false;
      seen.push_back(axis);
    }
  return element.isOfTensor();
}

optional<Element> raising::findSource(Solver &solver, Element element) {
  optional<Element> source;
  for (optional<Element> next = element; next;) {
    element = *next;
    if (isSlice(solver, element))
      source = element;
    next = element.isResultOf<arith::ExtFOp>() ? element.getOperand(0)
                                               : step(solver, element);
  }
  return source;
}

optional<Element> raising::findCopied(Solver &solver, const Element &element) {
  optional<Element> next = step(solver, element);
  while (next && !next->isOfTensor())
    next = step(solver, *next);
  return next;
}

optional<APFloat> raising::findConstant(Solver &solver, Element element) {
  element = resolve(solver, element);
  SmallVector<FloatType> roundings;
  while (element.isResultOf<arith::ExtFOp>() ||
         element.isResultOf<arith::TruncFOp>()) {
    roundings.push_back(cast<FloatType>(element.getType()));
    element = resolve(solver, element.getOperand(0));
  }
  APFloat constant(0.0);
  // JAX pads with the integer 0, converted.
  if (element.isResultOf<arith::SIToFPOp>() &&
      matchPattern(resolve(solver, element.getOperand(0)).value, m_Zero()))
    return constant;
  if (!matchPattern(element.value, m_ConstantFloat(&constant)))
    return nullopt;
  bool isInexact = false;
  for (FloatType type : llvm::reverse(roundings))
    constant.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                     &isInexact);
  return constant;
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

static bool isArithmetic(Operation &op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
      op.getDialect());
}

bool raising::isElementwise(Operation *op) {
  auto isPlain = [](Value value) {
    return isPlainTensor(value) || value.getType().isIntOrIndexOrFloat();
  };
  if (!op || op->getNumResults() != 1 || !isPlainTensor(op->getResult(0)) ||
      !llvm::all_of(op->getOperands(), isPlain))
    return false;
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return isArithmetic(*op) && OpTrait::hasElementwiseMappableTraits(op);
  return isParallel(structured) &&
         llvm::all_of(structured.getBlock()->without_terminator(),
                      isArithmetic) &&
         llvm::all_of(structured.getIndexingMapsArray(), [](AffineMap map) {
           return map.isProjectedPermutation(/*allowZeroInResults=*/true);
         });
}

SmallVector<std::pair<OpOperand *, Element>>
raising::getInputs(const Element &element) {
  SmallVector<std::pair<OpOperand *, Element>> inputs;
  Operation *op = element.value.getDefiningOp();
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured) {
    for (OpOperand &use : op->getOpOperands())
      inputs.emplace_back(&use, element.getOperand(use.getOperandNumber()));
    return inputs;
  }
  SmallVector<Linear> loops = findLoops(structured, element.indices);
  for (OpOperand *use : structured.getOpOperandsMatchingBBargs())
    if (!structured.getMatchingBlockArgument(use).use_empty())
      inputs.emplace_back(use, *readOperand(*use, loops));
  return inputs;
}
