//===- Index.cpp - Index arithmetic and control flow ----------------------===//

#include "ccv/Emit/Index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <functional>

using namespace mlir;

namespace ccv {

Index::Index(LocBuilder &builder, OpFoldResult value) {
  if (std::optional<int64_t> known = getConstantIntValue(value)) {
    constant = *known;
    return;
  }
  this->builder = &builder;
  this->value = cast<Value>(value);
  this->value = getValue(builder);
}

Index Index::wrap(LocBuilder &b, Value result) {
  if (std::optional<int64_t> known = getConstantIntValue(result))
    return *known;
  Index index = 0;
  index.builder = &b;
  index.value = result;
  return index;
}

Index Index::narrow() const {
  if (!value || isNarrow())
    return *this;
  return wrap(*builder, arith::IndexCastOp::create(
                            *builder, builder->getI32Type(), value));
}

Index Index::widen() const { return value ? Index(*builder, value) : *this; }

SmallVector<Value> Index::unify(LocBuilder &b, ArrayRef<Index> indices) {
  bool isNarrow =
      llvm::any_of(indices, [](Index index) { return index.isNarrow(); }) &&
      llvm::all_of(indices, [](Index index) {
        return index.value ? index.isNarrow() : llvm::isInt<32>(index.constant);
      });
  return llvm::map_to_vector(indices, [&](Index index) -> Value {
    if (!isNarrow)
      return index.getValue(b);
    return index.value ? index.value
                       : arith::ConstantIntOp::create(b, index.constant, 32);
  });
}

Value Index::getValue(LocBuilder &b) const {
  if (isNarrow())
    return arith::IndexCastOp::create(b, b.getIndexType(), value);
  return value ? value : arith::ConstantIndexOp::create(b, constant);
}

OpFoldResult Index::getFoldResult(LocBuilder &b) const {
  if (value)
    return getValue(b);
  return b.getIndexAttr(constant);
}

template <typename OpT, typename Fold>
Index Index::combine(Index lhs, Index rhs, Fold fold) {
  LocBuilder *b = lhs.builder ? lhs.builder : rhs.builder;
  if (!b)
    return fold(lhs.constant, rhs.constant);
  SmallVector<Value> values = unify(*b, {lhs, rhs});
  return wrap(*b, b->createOrFold<OpT>(values[0], values[1]));
}

Index operator+(Index lhs, Index rhs) {
  return Index::combine<arith::AddIOp>(lhs, rhs, std::plus());
}

Index operator-(Index lhs, Index rhs) {
  return Index::combine<arith::SubIOp>(lhs, rhs, std::minus());
}

Index operator*(Index lhs, Index rhs) {
  return Index::combine<arith::MulIOp>(lhs, rhs, std::multiplies());
}

Index operator/(Index lhs, Index rhs) {
  return Index::combine<arith::DivUIOp>(lhs, rhs, std::divides());
}

Index operator%(Index lhs, Index rhs) {
  return Index::combine<arith::RemUIOp>(lhs, rhs, std::modulus());
}

Index min(Index lhs, Index rhs) {
  return Index::combine<arith::MinSIOp>(
      lhs, rhs, [](int64_t x, int64_t y) { return std::min(x, y); });
}

Index max(Index lhs, Index rhs) {
  return Index::combine<arith::MaxSIOp>(
      lhs, rhs, [](int64_t x, int64_t y) { return std::max(x, y); });
}

static Value compare(LocBuilder &b, arith::CmpIPredicate predicate, Index lhs,
                     Index rhs) {
  SmallVector<Value> values = Index::unify(b, {lhs, rhs});
  return b.createOrFold<arith::CmpIOp>(predicate, values[0], values[1]);
}

Value getBool(LocBuilder &b, bool value) {
  return arith::ConstantOp::create(b, b.getBoolAttr(value));
}

Value negate(LocBuilder &b, Value condition) {
  return b.createOrFold<arith::XOrIOp>(condition, getBool(b, true));
}

Value allOf(LocBuilder &b, ArrayRef<Value> conditions) {
  Value all = conditions.front();
  for (Value condition : conditions.drop_front())
    all = b.createOrFold<arith::AndIOp>(all, condition);
  return all;
}

Value anyOf(LocBuilder &b, ArrayRef<Value> conditions) {
  Value any = conditions.front();
  for (Value condition : conditions.drop_front())
    any = b.createOrFold<arith::OrIOp>(any, condition);
  return any;
}

Value isEqual(LocBuilder &b, Index lhs, Index rhs) {
  return compare(b, arith::CmpIPredicate::eq, lhs, rhs);
}

Value isLess(LocBuilder &b, Index lhs, Index rhs) {
  return compare(b, arith::CmpIPredicate::slt, lhs, rhs);
}

Value isAtMost(LocBuilder &b, Index lhs, Index rhs) {
  return compare(b, arith::CmpIPredicate::sle, lhs, rhs);
}

Index select(LocBuilder &b, Value condition, Index ifTrue, Index ifFalse) {
  SmallVector<Value> values = Index::unify(b, {ifTrue, ifFalse});
  return Index::wrap(
      b, b.createOrFold<arith::SelectOp>(condition, values[0], values[1]));
}

Index selectLazily(LocBuilder &b, Value condition, function_ref<Index()> ifTrue,
                   Index ifFalse) {
  auto branch = scf::IfOp::create(b, b.getI32Type(), condition,
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  auto yield = [&](Index result) {
    scf::YieldOp::create(b, b.createOrFold<arith::IndexCastOp>(
                                b.getI32Type(), result.getValue(b)));
  };
  yield(ifTrue());
  b.setInsertionPointToStart(branch.elseBlock());
  yield(ifFalse);
  return Index::wrap(b, branch.getResult(0));
}

void buildFor(LocBuilder &b, Index begin, Index end, Index step,
              function_ref<void(Index)> body) {
  buildFor(b, begin, end, step, {}, body);
}

void buildFor(LocBuilder &b, Index begin, Index end, Index step,
              MutableArrayRef<Value> arrays, function_ref<void(Index)> body) {
  std::optional<int64_t> first = begin.getConstant();
  std::optional<int64_t> last = end.getConstant();
  std::optional<int64_t> stride = step.getConstant();
  if (first && last && stride && *last - *first <= *stride) {
    if (*first < *last)
      body(begin);
    return;
  }

  bool onTensors = !arrays.empty() && isa<TensorType>(arrays[0].getType());
  SmallVector<Value> bounds = Index::unify(b, {begin, end, step});
  auto loop = scf::ForOp::create(b, bounds[0], bounds[1], bounds[2],
                                 onTensors ? ValueRange(arrays) : ValueRange());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  llvm::copy(loop.getRegionIterArgs(), arrays.begin());
  body(Index::wrap(b, loop.getInductionVar()));
  if (onTensors)
    scf::YieldOp::create(b, arrays);
  llvm::copy(loop.getResults(), arrays.begin());
}

void buildIf(LocBuilder &b, Value condition, function_ref<void()> then,
             function_ref<void()> otherwise) {
  if (std::optional<int64_t> known = getConstantIntValue(condition)) {
    if (function_ref<void()> taken = *known ? then : otherwise)
      taken();
    return;
  }
  auto branch = scf::IfOp::create(b, condition, static_cast<bool>(otherwise));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  then();
  if (!otherwise)
    return;
  b.setInsertionPointToStart(branch.elseBlock());
  otherwise();
}

void buildIf(LocBuilder &b, Value condition, MutableArrayRef<Value> arrays,
             function_ref<void()> then) {
  if (arrays.empty() || !isa<TensorType>(arrays[0].getType()) ||
      getConstantIntValue(condition)) {
    buildIf(b, condition, then);
    return;
  }
  auto branch = scf::IfOp::create(b, ValueRange(arrays).getTypes(), condition,
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, arrays);
  b.setInsertionPointToStart(branch.thenBlock());
  then();
  scf::YieldOp::create(b, arrays);
  llvm::copy(branch.getResults(), arrays.begin());
}

Value buildAll(LocBuilder &b, Index begin, Index end, Index step,
               function_ref<Value(Index)> holds) {
  auto loop = scf::ForOp::create(b, begin.getValue(b), end.getValue(b),
                                 step.getValue(b), getBool(b, true));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(b, allOf(b, {loop.getRegionIterArg(0),
                                    holds(Index(b, loop.getInductionVar()))}));
  return loop.getResult(0);
}

Index buildPartitionPoint(LocBuilder &b, Index begin, Index end,
                          function_ref<Value(Index)> holds) {
  SmallVector<Value> range = {begin.getValue(b), end.getValue(b)};
  auto loop = scf::WhileOp::create(b, ValueRange(range).getTypes(), range,
                                   nullptr, nullptr);
  OpBuilder::InsertionGuard guard(b);

  b.setInsertionPointToStart(loop.getBeforeBody());
  ValueRange before = loop.getBeforeArguments();
  scf::ConditionOp::create(
      b, isLess(b, Index(b, before[0]), Index(b, before[1])), before);

  b.setInsertionPointToStart(loop.getAfterBody());
  Index low(b, loop.getAfterArguments()[0]);
  Index high(b, loop.getAfterArguments()[1]);
  Index middle = (low + high) / 2;
  Value isAbove = holds(middle);
  scf::YieldOp::create(
      b, ValueRange{select(b, isAbove, middle + 1, low).getValue(b),
                    select(b, isAbove, high, middle).getValue(b)});
  return Index(b, loop.getResult(0));
}

} // namespace ccv
