//===- Sequence.cpp - A tensor as pieces along time -----------------------===//

#include "Sequence.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace ccv;
using namespace ccv::raising;
using namespace mlir;
using std::nullopt;
using std::optional;

namespace {

/// From `begin` to before `end`.
struct Stretch {
  Linear begin, end;
};

/// Its methods that return a bool give false for what they cannot prove.
class Splitter {
public:
  Splitter(Solver &solver, Symbol time, ArrayRef<Value> kept)
      : solver(solver), time(time), kept(kept) {}

  bool add(const Element &element, const Stretch &stretch);
  Sequence pieces;

private:
  /// Adds the parts of `stretch` before, between and after some `cuts`.
  bool addParts(ArrayRef<Element> parts, ArrayRef<Linear> cuts,
                const Stretch &stretch);
  optional<Linear> clamp(const Linear &cut, const Stretch &stretch);
  bool split(const Element &element, const Stretch &stretch);
  bool splitChoice(const Element &scalar, const Stretch &stretch);

  Solver &solver;
  Symbol time;
  ArrayRef<Value> kept;
  SmallVector<Value> joins;
  /// A chain of insertions could take exponential time.
  int numSplitsLeft = 64;
};

} // namespace

bool Splitter::add(const Element &element, const Stretch &stretch) {
  if (solver.isAtMost(stretch.end, stretch.begin))
    return true;
  auto push = [&](Piece::Kind kind, const Element &source = {}) {
    pieces.push_back({kind, stretch.begin, stretch.end, source, joins});
    return true;
  };
  optional<Element> source = findSource(solver, element);
  optional<APFloat> constant = findConstant(solver, element);
  if (constant && constant->isPosZero())
    return push(Piece::Kind::Zeros);
  // Tokens that are all alike are tokens too, unless they are joined to others.
  if (constant && (!source || !joins.empty()))
    return push(Piece::Kind::Filler);
  if (!source)
    return splitChoice(resolve(solver, element), stretch);
  if (source->isResultOf<tensor::EmptyOp>())
    return push(Piece::Kind::Filler);

  size_t count = pieces.size();
  joins.push_back(source->value);
  bool isSplit = !llvm::is_contained(kept, source->value) &&
                 numSplitsLeft-- > 0 && split(*source, stretch);
  joins.pop_back();
  if (isSplit)
    return true;
  pieces.truncate(count);
  return push(Piece::Kind::Samples, *source);
}

optional<Linear> Splitter::clamp(const Linear &cut, const Stretch &stretch) {
  if (solver.isAtMost(cut, stretch.begin))
    return stretch.begin;
  if (solver.isAtMost(stretch.end, cut))
    return stretch.end;
  if (solver.isAtMost(stretch.begin, cut) && solver.isAtMost(cut, stretch.end))
    return cut;
  return nullopt;
}

bool Splitter::addParts(ArrayRef<Element> parts, ArrayRef<Linear> cuts,
                        const Stretch &stretch) {
  Linear begin = stretch.begin;
  for (auto [index, part] : llvm::enumerate(parts)) {
    optional<Linear> end =
        index < cuts.size() ? clamp(cuts[index], stretch) : stretch.end;
    if (!end || !add(part, {begin, *end}))
      return false;
    begin = *end;
  }
  return true;
}

bool Splitter::split(const Element &element, const Stretch &stretch) {
  Operation *op = element.value.getDefiningOp();
  optional<size_t> dim = element.findDim(time);
  if (!op || !dim || element.indices[*dim].getFactor(time) != 1 ||
      element.indices[*dim] - Linear::of(time) !=
          solver.getOrigin(element.indices[*dim]))
    return false;
  // A position in the tensor is this much later than the time.
  Linear lead = element.indices[*dim] - Linear::of(time);
  auto place = [&](Value part, const Linear &position) {
    Element placed = {part, element.indices};
    placed.indices[*dim] = placed.indices[*dim] - position;
    return placed;
  };
  auto isOnlyAlongTime = [&](Value part, ArrayRef<OpFoldResult> offsets) {
    return llvm::all_of(llvm::seq(offsets.size()), [&](size_t other) {
      return other == *dim ||
             (solver.evaluate(offsets[other]) == 0 &&
              solver.isEqual(solver.getSize(part, other),
                             solver.getSize(element.value, other)));
    });
  };
  auto surround = [&](Value part, OpFoldResult offset, const Element &around) {
    Linear begin = solver.evaluate(offset);
    Linear end = begin + solver.getSize(part, *dim);
    return addParts({around, place(part, begin), around},
                    {begin - lead, end - lead}, stretch);
  };

  if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    SmallVector<Element> parts;
    SmallVector<Linear> cuts;
    Linear position = 0;
    for (Value input : concat.getInputs()) {
      parts.push_back(place(input, position));
      position = position + solver.getSize(input, *dim);
      cuts.push_back(position - lead);
    }
    return concat.getDim() == *dim &&
           addParts(parts, ArrayRef(cuts).drop_back(), stretch);
  }
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return pad.getConstantPaddingValue() &&
           isOnlyAlongTime(pad.getSource(), pad.getMixedLowPad()) &&
           surround(pad.getSource(), pad.getMixedLowPad()[*dim],
                    {pad.getConstantPaddingValue()});
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
    return insert.hasUnitStride() && insert.getDroppedDims().none() &&
           isOnlyAlongTime(insert.getSource(), insert.getMixedOffsets()) &&
           surround(insert.getSource(), insert.getMixedOffsets()[*dim],
                    {insert.getDest(), element.indices});
  Element scalar = resolve(solver, element);
  return !scalar.isOfTensor() && splitChoice(scalar, stretch);
}

/// StableHLO joins tensors by a linalg op that compares its index with a bound,
/// and PyTorch assigns to one position through a mask.
bool Splitter::splitChoice(const Element &scalar, const Stretch &stretch) {
  using Predicate = arith::CmpIPredicate;
  Operation *op = scalar.value.getDefiningOp();
  if (!isa_and_present<arith::SelectOp, scf::IfOp>(op) ||
      op->getNumResults() != 1 || !isInLinalgOp(scalar.value) ||
      numSplitsLeft-- <= 0)
    return false;
  Element condition = resolve(solver, scalar.getOperand(0));
  auto compare = condition.value.getDefiningOp<arith::CmpIOp>();
  if (!compare || condition.isOfTensor())
    return false;
  auto evaluate = [&](unsigned side) -> optional<Linear> {
    Element number = resolve(solver, condition.getOperand(side));
    if (number.isOfTensor())
      return nullopt;
    return solver.evaluate(number.value, number.indices);
  };
  optional<Linear> index = evaluate(0), bound = evaluate(1);
  if (!index || !bound)
    return false;
  Linear lead = *index - Linear::of(time);
  // With neither side negative, it does not matter whether they have a sign.
  if (lead != solver.getOrigin(lead) || *bound != solver.getOrigin(*bound) ||
      !solver.isAtMost(0, *bound) || !solver.isAtMost(0, stretch.begin + lead))
    return false;

  SmallVector<Element> parts;
  for (unsigned side : {0, 1}) {
    Value chosen = isa<scf::IfOp>(op)
                       ? op->getRegion(side).front().back().getOperand(0)
                       : op->getOperand(1 + side);
    parts.push_back({chosen, scalar.indices});
  }
  auto is = [&](std::initializer_list<Predicate> predicates) {
    return llvm::is_contained(predicates, compare.getPredicate());
  };
  if (is({Predicate::eq}))
    return addParts({parts[1], parts[0], parts[1]},
                    {*bound - lead, *bound - lead + 1}, stretch);
  if (is({Predicate::uge, Predicate::sge}))
    std::swap(parts[0], parts[1]);
  else if (!is({Predicate::ult, Predicate::slt}))
    return false;
  return addParts(parts, *bound - lead, stretch);
}

Sequence raising::describe(Solver &solver, const Element &element, Symbol time,
                           ArrayRef<Value> kept) {
  Stretch whole = {0, 1};
  if (optional<size_t> dim = element.findDim(time)) {
    whole.begin = solver.getOrigin(element.indices[*dim]) * -1;
    whole.end = whole.begin + solver.getSize(element.value, *dim);
  }
  Splitter splitter(solver, time, kept);
  splitter.add(element, whole);
  return splitter.pieces;
}

optional<size_t> raising::findJoinedDim(Solver &solver,
                                        const Element &element) {
  for (size_t dim : llvm::seq(element.indices.size())) {
    Symbol time = solver.addAxis(solver.getSize(element.value, dim));
    Element along = element;
    along.indices[dim] = Linear::of(time);
    if (describe(solver, along, time).size() > 1)
      return dim;
  }
  return nullopt;
}

optional<Element> raising::findPart(Solver &solver, const Element &element) {
  optional<size_t> dim = findJoinedDim(solver, element);
  if (!dim || !element.indices[*dim].getConstant())
    return nullopt;
  Symbol axis = solver.addAxis(solver.getSize(element.value, *dim));
  Element along = element;
  Linear position = std::exchange(along.indices[*dim], Linear::of(axis));
  for (const Piece &piece : describe(solver, along, axis))
    if (piece.kind == Piece::Kind::Samples && piece.begin == position &&
        piece.end == position + 1)
      return piece.element.substitute(axis, position);
  return nullopt;
}
