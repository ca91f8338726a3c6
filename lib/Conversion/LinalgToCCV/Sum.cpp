//===- Sum.cpp - A sum of products, channel by channel --------------------===//

#include "Sum.h"
#include "Sequence.h"
#include "ccv/Contract/Constraints.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <deque>

using namespace ccv;
using namespace ccv::raising;
using namespace mlir;
using std::nullopt;
using std::optional;

bool raising::slidesWindow(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured && structured.getNumReductionLoops() > 0 &&
         !structured.hasOnlyProjectedPermutations() &&
         linalg::isaConvolutionOpInterface(structured);
}

/// Returns the op on tensors that `value` is a result of, or is in.
static Operation *getOwner(Value value) {
  if (auto op = value.getParentRegion()->getParentOfType<linalg::LinalgOp>())
    return op;
  return value.getDefiningOp();
}

namespace {

class Matcher : public Sum {
public:
  Matcher(Solver &solver, const Element &root)
      : solver(solver), root(root), numAxes(getAxes(solver, root).size()) {}

  bool run();

private:
  /// Returns the operands of `element`, if it is the result of an OpT.
  template <typename OpT>
  SmallVector<Element, 2> open(const Element &element);
  optional<Element> matchDenominator(const Element &element);
  optional<Element> matchSiLU(const Element &element);
  bool addTerms(const Element &total);
  bool addReduction(linalg::LinalgOp op, const Element &element,
                    std::deque<Element> &pending);
  bool addTerm(const Element &term);
  bool isCoefficient(const Element &element);
  void tellWeightsFromSamples();
  void unstackSamples();

  Solver &solver;
  const Element &root;
  size_t numAxes;
};

} // namespace

template <typename OpT>
SmallVector<Element, 2> Matcher::open(const Element &element) {
  Element result = resolve(solver, element);
  SmallVector<Element, 2> operands;
  if (auto op = result.value.getDefiningOp<OpT>()) {
    parts.insert(getOwner(result.value));
    for (unsigned number : llvm::seq(op->getNumOperands()))
      operands.push_back(result.getOperand(number));
  }
  return operands;
}

static bool isOne(Solver &solver, const Element &element) {
  optional<APFloat> constant = findConstant(solver, element);
  return constant && constant->isExactlyValue(1);
}

/// Returns x, of `1 + exp(-x)`.
optional<Element> Matcher::matchDenominator(const Element &element) {
  auto terms = open<arith::AddFOp>(element);
  for (size_t side : llvm::seq(terms.size()))
    if (isOne(solver, terms[1 - side]))
      for (const Element &exponent : open<math::ExpOp>(terms[side]))
        for (const Element &x : open<arith::NegFOp>(exponent))
          return resolve(solver, x);
  return nullopt;
}

/// Returns x, of `x / (1 + exp(-x))` or of `x * (1 / (1 + exp(-x)))`.
optional<Element> Matcher::matchSiLU(const Element &element) {
  auto isSigmoidOf = [&](const Element &x, const Element &denominator) {
    return matchDenominator(denominator) == resolve(solver, x);
  };
  if (auto ratio = open<arith::DivFOp>(element);
      !ratio.empty() && isSigmoidOf(ratio[0], ratio[1]))
    return ratio[0];
  auto factors = open<arith::MulFOp>(element);
  for (size_t side : llvm::seq(factors.size()))
    if (auto ratio = open<arith::DivFOp>(factors[1 - side]);
        !ratio.empty() && isOne(solver, ratio[0]) &&
        isSigmoidOf(factors[side], ratio[1]))
      return factors[side];
  return nullopt;
}

bool Matcher::isCoefficient(const Element &element) {
  SmallVector<Symbol> axes = getAxes(solver, element);
  if (axes.size() == 1 && !channel)
    channel = axes.front();
  return axes.empty() || (axes.size() == 1 && axes.front() == *channel);
}

bool Matcher::addTerm(const Element &term) {
  if (optional<APFloat> constant = findConstant(solver, term);
      constant && constant->isZero())
    return true;
  optional<Element> whole = findSource(solver, term);
  // A bias may be a product too, but then one that is broadcast.
  bool isBroadcast = whole && getAxes(solver, *whole).size() < numAxes;
  SmallVector<Element, 2> factors;
  if (!isBroadcast)
    factors = open<arith::MulFOp>(term);
  if (factors.empty()) {
    if (bias || !whole || !isCoefficient(*whole))
      return false;
    bias = whole;
    return true;
  }

  optional<Element> sample = findSource(solver, factors[0]);
  optional<Element> weight = findSource(solver, factors[1]);
  if (!sample || !weight)
    return false;
  if (getAxes(solver, *sample).size() < numAxes)
    std::swap(sample, weight);
  taps.push_back({*sample, *weight});
  return getAxes(solver, *sample).size() == numAxes && isCoefficient(*weight) &&
         static_cast<int64_t>(taps.size()) <= maxTaps;
}

bool Matcher::addReduction(linalg::LinalgOp op, const Element &element,
                           std::deque<Element> &pending) {
  if (!op.hasPureTensorSemantics() || op->getNumResults() != 1 ||
      !isMemoryEffectFree(op))
    return false;
  OpOperand *init = op.getDpsInitOperand(0);
  AffineMap map = op.getMatchingIndexingMap(init);
  Value total = op.getMatchingBlockArgument(init);
  auto add = op.getBlock()->back().getOperand(0).getDefiningOp<arith::AddFOp>();
  if (!add || !total.hasOneUse() || *total.user_begin() != add ||
      !map.isProjectedPermutation() ||
      map.getNumResults() != op.getNumParallelLoops())
    return false;
  parts.insert(op);
  if (slidesWindow(op))
    convolution = op;
  pending.push_back({init->get(), element.indices});

  SmallVector<Linear, 4> loops(op.getNumLoops());
  for (auto [dim, index] : llvm::enumerate(element.indices))
    loops[map.getDimPosition(dim)] = index;
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
  SmallVector<int64_t> ranges = op.getStaticLoopRanges();
  int64_t count = 1;
  for (unsigned loop : reduced) {
    if (ranges[loop] < 1 || ranges[loop] > maxTaps / count ||
        map.isFunctionOfDim(loop))
      return false;
    count *= ranges[loop];
  }
  Value term = add.getLhs() == total ? add.getRhs() : add.getLhs();
  for (int64_t rest : llvm::seq(count)) {
    for (unsigned loop : reduced) {
      loops[loop] = rest % ranges[loop];
      rest /= ranges[loop];
    }
    if (!addTerm({term, loops}))
      return false;
  }
  return true;
}

/// Goes level by level, so that a long sum of other things fails early.
bool Matcher::addTerms(const Element &total) {
  std::deque<Element> pending = {total};
  for (int64_t count = 0; !pending.empty(); ++count) {
    Element term = pending.front();
    pending.pop_front();
    Element result = resolve(solver, term);
    auto reduction = result.value.getDefiningOp<linalg::LinalgOp>();
    if (count > 4 * maxTaps)
      return false;
    if (getAxes(solver, result).size() < numAxes) {
      if (!addTerm(term))
        return false;
    } else if (reduction && reduction.getNumReductionLoops() > 0) {
      if (!addReduction(reduction, result, pending))
        return false;
    } else if (result.isResultOf<arith::AddFOp>()) {
      llvm::append_range(pending, open<arith::AddFOp>(term));
    } else if (!addTerm(term)) {
      return false;
    }
  }
  return true;
}

/// With one token of one sequence, both factors vary alike. The samples are
/// those that join a state and a token.
void Matcher::tellWeightsFromSamples() {
  DenseMap<Value, bool> isJoined;
  auto joins = [&](const Element &element) {
    auto [entry, isNew] = isJoined.try_emplace(element.value);
    if (isNew)
      entry->second = findJoinedDim(solver, element).has_value();
    return entry->second;
  };
  DenseSet<Value> weights;
  for (Tap &tap : taps) {
    if (joins(tap.weight) && !joins(tap.sample))
      std::swap(tap.sample, tap.weight);
    if (joins(tap.sample))
      weights.insert(tap.weight.value);
  }
  for (Tap &tap : taps)
    if (weights.contains(tap.sample.value))
      std::swap(tap.sample, tap.weight);
}

/// Shifted slices may have been stacked, to be multiplied all at once.
void Matcher::unstackSamples() {
  SmallVector<Tap, 4> unstacked;
  for (const Tap &tap : taps) {
    optional<Element> part = findPart(solver, tap.sample);
    if (!part)
      return;
    unstacked.push_back({*part, tap.weight});
  }
  // Else they may be the single samples of one token's window.
  if (numAxes > 2 || (taps.size() > 1 &&
                      unstacked[0].sample.value == unstacked[1].sample.value &&
                      !(unstacked[0].sample == unstacked[1].sample)))
    taps = unstacked;
}

bool Matcher::run() {
  Operation *op = root.value.getDefiningOp();
  Element total = resolve(solver, root);
  if (getOwner(total.value) != op)
    return false;
  if (auto rounding = total.value.getDefiningOp<arith::TruncFOp>();
      rounding && !rounding.getRoundingmode()) {
    total = open<arith::TruncFOp>(total).front();
    isRounded = true;
  }
  // In 16 bits, the program has rounded the sum before SiLU.
  bool isWide = total.getType().isF32();
  if (optional<Element> x = isWide ? matchSiLU(total) : nullopt) {
    total = *x;
    hasSiLU = true;
  }
  if ((isRounded && !isWide) || !addTerms(total) ||
      taps.size() < (convolution ? 1 : 2))
    return false;
  // So it has before a bias that comes last.
  if (!isWide && bias)
    for (const Element &term : open<arith::AddFOp>(total))
      if (findSource(solver, term) == bias)
        return false;
  if (numAxes <= 1 && !convolution)
    tellWeightsFromSamples();
  if (!convolution)
    unstackSamples();
  return (channel || convolution) && llvm::all_of(parts, [&](Operation *part) {
           return part->getBlock() == op->getBlock();
         });
}

optional<Sum> Sum::match(Solver &solver, const Element &root) {
  Matcher matcher(solver, root);
  if (!matcher.run())
    return nullopt;
  return Sum(std::move(matcher));
}
