//===- Solver.cpp - What is known of sizes and indices --------------------===//

#include "Solver.h"
#include "ccv/Emit/Tiles.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace ccv;
using namespace ccv::raising;
using namespace mlir;
using std::nullopt;
using std::optional;

/// No tensor in memory has more elements.
static constexpr double maxSize = 0x1p48;
/// How far back a value is computed again. The work grows exponentially.
static constexpr int maxDepth = 8;

bool raising::isInLinalgOp(Value value) {
  return value.getParentRegion()->getParentOfType<linalg::LinalgOp>() !=
         nullptr;
}

/// Narrower integers wrap sooner than a Linear does.
static bool isWide(Value value) {
  return value.getType().isIndex() || value.getType().isSignlessInteger(64);
}

Solver::Solver(Region &body, bool assumesPositive)
    : assumesPositive(assumesPositive) {
  auto read = [&](Value value) {
    if (auto type = dyn_cast<RankedTensorType>(value.getType()))
      for (int64_t dim : llvm::seq(type.getRank()))
        getSize(value, dim);
    else if (isWide(value))
      evaluate(OpFoldResult(value));
  };
  // In this order, no later question recurses far.
  llvm::for_each(body.getArguments(), read);
  body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    llvm::for_each(op->getResults(), read);
    // Another op may never run.
    if (op->getBlock() == &body.front())
      equateSizes(op);
    return isa<linalg::LinalgOp>(op) ? WalkResult::skip()
                                     : WalkResult::advance();
  });
}

//===----------------------------------------------------------------------===//
// Symbols
//===----------------------------------------------------------------------===//

Linear Solver::addSymbol(const Meaning &meaning) {
  symbols.push_back(meaning);
  equalSizes.grow(symbols.size());
  return Linear::of(symbols.size() - 1);
}

Symbol Solver::addAxis(const Linear &size) {
  addSymbol({Kind::Axis, nullptr, nullopt, size});
  return symbols.size() - 1;
}

SmallVector<Symbol> Solver::getAxes(const Linear &index) const {
  SmallVector<Symbol> axes;
  for (Symbol symbol : llvm::make_first_range(index.getTerms()))
    if (symbols[symbol].kind == Kind::Axis && getAxisSize(symbol) != 1)
      axes.push_back(symbol);
  return axes;
}

Linear Solver::getOrigin(const Linear &index) const {
  Linear origin = index;
  for (Symbol symbol : llvm::make_first_range(index.getTerms()))
    if (symbols[symbol].kind == Kind::Axis)
      origin = origin.substitute(symbol, 0);
  return origin;
}

static optional<Symbol> getSymbol(const Linear &number) {
  if (number.getTerms().size() != 1 ||
      number != Linear::of(number.getTerms().front().first))
    return nullopt;
  return number.getTerms().front().first;
}

Linear Solver::normalize(const Linear &number) const {
  Linear normal = number.getOffset();
  for (auto [symbol, factor] : number.getTerms())
    normal = normal + Linear::of(equalSizes.findLeader(symbol)) * factor;
  return normal;
}

void Solver::equate(const Linear &lhs, const Linear &rhs) {
  optional<Symbol> first = getSymbol(lhs), second = getSymbol(rhs);
  if (!first || !second)
    return;
  symbols[*first].kind = symbols[*second].kind = Kind::Size;
  equalSizes.join(*first, *second);
}

void Solver::equateSizes(Operation *op) {
  if (auto concat = dyn_cast<tensor::ConcatOp>(op))
    for (Value input : concat.getInputs())
      for (uint64_t dim : llvm::seq<uint64_t>(concat.getRank()))
        if (dim != concat.getDim())
          equate(getSize(input, dim), getSize(concat, dim));
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured || !structured.hasPureTensorSemantics())
    return;
  DenseMap<AffineExpr, Linear> loops;
  for (OpOperand &use : op->getOpOperands())
    for (auto [dim, loop] :
         llvm::enumerate(structured.getMatchingIndexingMap(&use).getResults()))
      if (isa<AffineDimExpr>(loop)) {
        Linear size = getSize(use.get(), dim);
        equate(loops.try_emplace(loop, size).first->second, size);
      }
}

Index Solver::build(LocBuilder &b, const Linear &number) const {
  Linear normal = normalize(number);
  Index sum = normal.getOffset();
  for (auto [symbol, factor] : normal.getTerms()) {
    const Meaning &meaning = symbols[symbol];
    Index value = meaning.dim ? ccv::getSize(b, meaning.value, *meaning.dim)
                              : Index(b, meaning.value);
    sum = sum + value * factor;
  }
  return sum;
}

//===----------------------------------------------------------------------===//
// Comparisons
//===----------------------------------------------------------------------===//

bool Solver::isEqual(const Linear &lhs, const Linear &rhs) const {
  return normalize(lhs - rhs) == 0;
}

bool Solver::isAtMost(const Linear &lhs, const Linear &rhs) {
  Linear gap = normalize(rhs) - normalize(lhs);
  // The offset of `gap` may have wrapped.
  int64_t offset = 0;
  if (llvm::SubOverflow(rhs.getOffset(), lhs.getOffset(), offset))
    offset = rhs.getOffset() > lhs.getOffset() ? INT64_MAX : INT64_MIN;
  double least = offset;
  double ifPositive = 0;
  SmallVector<Symbol> needed;
  for (auto [symbol, factor] : gap.getTerms()) {
    const Meaning &meaning = symbols[symbol];
    if (meaning.kind != Kind::Size)
      return false;
    least += factor * (factor < 0 ? maxSize : meaning.least);
    if (factor > 0 && meaning.least == 0) {
      ifPositive += factor;
      needed.push_back(symbol);
    }
  }
  if (least >= 0 || !assumesPositive || least + ifPositive < 0)
    return least >= 0;
  assumptions.insert_range(needed);
  return true;
}

bool Solver::cannotWrap(const Linear &number) const {
  double most = std::abs(static_cast<double>(number.getOffset()));
  for (auto [symbol, factor] : number.getTerms()) {
    if (symbols[symbol].kind != Kind::Size)
      return false;
    most += std::abs(factor * maxSize);
  }
  return number.getConstant() || most < 0x1p62;
}

optional<bool> Solver::decideAtMost(const Linear &lhs, const Linear &rhs) {
  if (optional<int64_t> left = lhs.getConstant(), right = rhs.getConstant();
      left && right)
    return *left <= *right;
  if (!cannotWrap(lhs) || !cannotWrap(rhs))
    return nullopt;
  if (isAtMost(lhs, rhs))
    return true;
  // One side is no constant, and so has room for this.
  bool isAbove = lhs.getConstant() ? isAtMost(rhs + 1, lhs) //
                                   : isAtMost(rhs, lhs - 1);
  return isAbove ? optional(false) : nullopt;
}

optional<bool> Solver::decide(Value condition, Evaluator evaluateOperand) {
  using Predicate = arith::CmpIPredicate;
  auto compare = condition.getDefiningOp<arith::CmpIOp>();
  if (!compare)
    return nullopt;
  optional<Linear> lhs = evaluateOperand(compare.getLhs());
  optional<Linear> rhs = evaluateOperand(compare.getRhs());
  if (!lhs || !rhs)
    return nullopt;
  auto invert = [](optional<bool> holds) {
    return holds ? optional(!*holds) : nullopt;
  };
  switch (compare.getPredicate()) {
  case Predicate::sle:
    return decideAtMost(*lhs, *rhs);
  case Predicate::sge:
    return decideAtMost(*rhs, *lhs);
  case Predicate::sgt:
    return invert(decideAtMost(*lhs, *rhs));
  case Predicate::slt:
    return invert(decideAtMost(*rhs, *lhs));
  case Predicate::eq:
    if (isEqual(*lhs, *rhs))
      return true;
    if (decideAtMost(*lhs, *rhs) == false || decideAtMost(*rhs, *lhs) == false)
      return false;
    return nullopt;
  default:
    return nullopt;
  }
}

//===----------------------------------------------------------------------===//
// Integers
//===----------------------------------------------------------------------===//

static optional<Linear> multiply(const Linear &lhs, const Linear &rhs) {
  if (optional<int64_t> factor = rhs.getConstant())
    return lhs * *factor;
  if (optional<int64_t> factor = lhs.getConstant())
    return rhs * *factor;
  return nullopt;
}

optional<Linear> Solver::evaluate(AffineExpr expression,
                                  ArrayRef<Linear> operands, unsigned numDims) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return Linear(constant.getValue());
  if (auto dim = dyn_cast<AffineDimExpr>(expression))
    return operands[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return operands[numDims + symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expression);
  optional<Linear> lhs = evaluate(binary.getLHS(), operands, numDims);
  optional<Linear> rhs = evaluate(binary.getRHS(), operands, numDims);
  if (lhs && rhs && binary.getKind() == AffineExprKind::Add)
    return *lhs + *rhs;
  if (lhs && rhs && binary.getKind() == AffineExprKind::Mul)
    return multiply(*lhs, *rhs);
  return nullopt;
}

optional<Linear> Solver::compute(Value value, Evaluator evaluateOperand) {
  Operation *op = value.getDefiningOp();
  if (!op || !isWide(value))
    return nullopt;
  if (optional<int64_t> constant = getConstantIntValue(value))
    return Linear(*constant);
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
    optional<int64_t> index = dim.getConstantIndex();
    if (!type || !index || *index < 0 || *index >= type.getRank() ||
        isInLinalgOp(dim.getSource()))
      return nullopt;
    return getSize(dim.getSource(), *index);
  }
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    optional<bool> holds = decide(select.getCondition(), evaluateOperand);
    return holds ? evaluateOperand(op->getOperand(*holds ? 1 : 2)) : nullopt;
  }
  if (!isa<affine::AffineApplyOp, arith::AddIOp, arith::IndexCastOp,
           arith::MaxSIOp, arith::MinSIOp, arith::MulIOp, arith::SubIOp>(op))
    return nullopt;

  SmallVector<Linear> operands;
  for (Value operand : op->getOperands()) {
    optional<Linear> known = evaluateOperand(operand);
    if (!known)
      return nullopt;
    operands.push_back(*known);
  }
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return evaluate(apply.getMap().getResult(0), operands,
                    apply.getMap().getNumDims());
  const Linear &lhs = operands.front(), &rhs = operands.back();
  if (isa<arith::IndexCastOp>(op))
    return lhs;
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return isa<arith::AddIOp>(op) ? lhs + rhs : lhs - rhs;
  if (isa<arith::MulIOp>(op))
    return multiply(lhs, rhs);
  // Where the two may be equal, only one of these holds throughout, and that
  // needs no assumption.
  for (bool mayAssume : {false, assumesPositive}) {
    llvm::SaveAndRestore restore(assumesPositive, mayAssume);
    for (auto [low, high] : {std::tie(lhs, rhs), std::tie(rhs, lhs)})
      if (cannotWrap(low) && cannotWrap(high) && isAtMost(low, high))
        return isa<arith::MinSIOp>(op) ? low : high;
  }
  return nullopt;
}

Linear Solver::evaluate(OpFoldResult number) {
  if (optional<int64_t> constant = getConstantIntValue(number))
    return *constant;
  auto value = cast<Value>(number);
  if (auto known = integers.find(value); known != integers.end())
    return known->second;
  optional<Linear> result = compute(value, [&](Value operand) {
    return isWide(operand) ? optional(evaluate(OpFoldResult(operand)))
                           : nullopt;
  });
  if (!result)
    result = addSymbol({Kind::Other, value});
  return integers[value] = *result;
}

/// PyTorch broadcasts a dynamic size as `size == 1 ? 0 : index`. Returns that
/// index, if `size` is the one of its loop.
static linalg::IndexOp matchBroadcast(Solver &solver, Value value) {
  auto select = value.getDefiningOp<arith::SelectOp>();
  if (!select || !matchPattern(select.getTrueValue(), m_Zero()))
    return nullptr;
  auto compare = select.getCondition().getDefiningOp<arith::CmpIOp>();
  auto index = select.getFalseValue().getDefiningOp<linalg::IndexOp>();
  if (!compare || !index || !matchPattern(compare.getRhs(), m_One()) ||
      compare.getPredicate() != arith::CmpIPredicate::eq)
    return nullptr;
  Value tensor;
  unsigned dim = 0;
  auto op = index->getParentOfType<linalg::LinalgOp>();
  if (isInLinalgOp(compare.getLhs()) ||
      failed(op.mapIterationSpaceDimToOperandDim(index.getDim(), tensor, dim)))
    return nullptr;
  Linear size = solver.evaluate(OpFoldResult(compare.getLhs()));
  return solver.isEqual(size, solver.getSize(tensor, dim)) ? index : nullptr;
}

optional<Linear> Solver::recompute(Value value, ArrayRef<Linear> loops,
                                   int depth) {
  if (!isWide(value))
    return nullopt;
  bool isOutside = !isInLinalgOp(value);
  if (isOutside && !loops.empty())
    return evaluate(OpFoldResult(value));
  auto index = value.getDefiningOp<linalg::IndexOp>();
  if (!index && !isOutside)
    index = matchBroadcast(*this, value);
  if (index)
    return loops[index.getDim()];
  optional<Linear> result;
  if (depth < maxDepth)
    result = compute(value, [&](Value operand) {
      return recompute(operand, loops, depth + 1);
    });
  return result || !isOutside ? result : evaluate(OpFoldResult(value));
}

optional<Linear> Solver::evaluate(Value value, ArrayRef<Linear> loops) {
  return recompute(value, loops, /*depth=*/0);
}

Linear Solver::evaluate(OpFoldResult number, const Linear &size,
                        int64_t least) {
  Linear known = evaluate(number), normal = normalize(size);
  optional<Symbol> symbol = getSymbol(normal - normal.getOffset());
  if (cannotWrap(known) || !symbol || !cannotWrap(normal) || least > maxSize)
    return known;
  symbols[*symbol].least = std::max<int64_t>(least - normal.getOffset(), 0);
  known = *recompute(cast<Value>(number), {}, /*depth=*/0);
  symbols[*symbol].least = 0;
  return known;
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

optional<Linear> Solver::deriveSize(OpResult tensor, int64_t dim) {
  Operation *op = tensor.getOwner();
  if (auto styled = dyn_cast<DestinationStyleOpInterface>(op))
    return getSize(styled.getTiedOpOperand(tensor)->get(), dim);
  if (auto empty = dyn_cast<tensor::EmptyOp>(op))
    return evaluate(empty.getMixedSizes()[dim]);
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
    return evaluate(expand.getMixedOutputShape()[dim]);
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return evaluate(pad.getMixedLowPad()[dim]) + getSize(pad.getSource(), dim) +
           evaluate(pad.getMixedHighPad()[dim]);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    llvm::SmallBitVector isDropped = slice.getDroppedDims();
    for (auto [own, size] : llvm::enumerate(slice.getMixedSizes()))
      if (!isDropped[own] && dim-- == 0)
        return evaluate(size);
  }
  if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    Linear size = getSize(concat.getInputs().front(), dim);
    if (static_cast<uint64_t>(dim) == concat.getDim())
      for (Value input : concat.getInputs().drop_front())
        size = size + getSize(input, dim);
    return size;
  }
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
    optional<Linear> size = Linear(1);
    for (int64_t own :
         ReassociationIndices(collapse.getReassociationIndices()[dim]))
      size = size ? multiply(*size, getSize(collapse.getSrc(), own)) : nullopt;
    return size;
  }
  if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
    if (auto shape = reshape.getShape().getDefiningOp<tensor::FromElementsOp>();
        shape && isWide(shape.getElements()[dim]))
      return evaluate(OpFoldResult(shape.getElements()[dim]));
  if (isa<tensor::CastOp>(op) || OpTrait::hasElementwiseMappableTraits(op))
    for (Value operand : op->getOperands())
      if (isa<RankedTensorType>(operand.getType()))
        return getSize(operand, dim);
  return nullopt;
}

Linear Solver::getSize(Value tensor, int64_t dim) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (!type.isDynamicDim(dim))
    return type.getDimSize(dim);
  if (auto known = sizes.find({tensor, dim}); known != sizes.end())
    return known->second;
  optional<Linear> size;
  if (auto result = dyn_cast<OpResult>(tensor))
    size = deriveSize(result, dim);
  if (!size)
    size = addSymbol({Kind::Size, tensor, dim});
  // An integer that is not understood is at least a size, if this op is sure to
  // run where that one does.
  if (optional<Symbol> symbol = getSymbol(*size);
      symbol && getValue(*symbol).getParentBlock() == tensor.getParentBlock())
    symbols[*symbol].kind = Kind::Size;
  return sizes[{tensor, dim}] = *size;
}
