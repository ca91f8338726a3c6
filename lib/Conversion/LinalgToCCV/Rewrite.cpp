//===- Rewrite.cpp - Put a ccv op in place of a sum -----------------------===//
//
// With its channels innermost, a batch is sequences of equal length. With time
// innermost it has no [N, C] view, but is the transpose of one sequence of B *
// C channels.
//
//===----------------------------------------------------------------------===//

#include "Rewrite.h"
#include "Arrange.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Emit/Reshapes.h"
#include "ccv/Emit/Tiles.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"

using namespace ccv;
using namespace ccv::raising;
using namespace mlir;
using std::optional;

/// A longer chain of neighbours would not be fused anyway.
static constexpr int maxDepth = 128;

namespace {

class Rewriter {
public:
  Rewriter(Solver &solver, const Sum &sum, const Convolution &convolution,
           const SetVector<Operation *> &unneeded)
      : b(convolution.root.getLoc(), convolution.root.getDefiningOp()),
        solver(solver), sum(sum), convolution(convolution), unneeded(unneeded),
        sequence(Linear::of(convolution.axes.sequence)),
        time(Linear::of(convolution.axes.time)),
        channel(Linear::of(convolution.axes.channel)),
        type(getElementTypeOrSelf(convolution.root)) {}

  void run();

private:
  /// A value for the op's tokens and channels, and how it is indexed by them.
  struct Packed {
    Value value;
    AffineMap map;
  };

  StatefulOp buildOp();
  Value buildState();
  bool isAlongTime(const Element &element, int depth = 0);
  bool hasAllAxes(const Element &element) const {
    return getAxes(solver, element).size() ==
           getAxes(solver, {nullptr, {sequence, time, channel}}).size();
  }
  bool isRebuilt(const Element &element, int depth) const;
  Packed pack(const Element &element, int depth);
  Packed packSource(Element element, bool isWhole);
  Value rebuild(const Element &element, int depth);
  void replace(const Element &old, const Element &with,
               function_ref<bool(OpOperand &)> isReplaced);
  Index getSize(const Linear &axis) {
    return solver.build(b, solver.getAxisSize(axis.getTerms().front().first));
  }
  Sizes getSizes(ArrayRef<Linear> order) {
    return llvm::map_to_vector(order, [&](const Linear &axis) {
      return getSize(axis).getFoldResult(b);
    });
  }
  static Groups joinFirstTwo() { return {{0, 1}, {2}}; }

  LocBuilder b;
  Solver &solver;
  const Sum &sum;
  const Convolution &convolution;
  const SetVector<Operation *> &unneeded;
  Linear sequence, time, channel;
  Type type;
  /// Whether the batch is one sequence of B * C channels.
  bool isOneSequence = false;
  /// Those of the op's tokens.
  Sizes packedSizes;
  Value output;
  SmallVector<std::pair<Element, Value>> rebuilt;
};

} // namespace

/// Whether the op of `element` is built again for packed tokens. One that is
/// broadcast is not, since it would then be computed more often.
bool Rewriter::isRebuilt(const Element &element, int depth) const {
  Operation *op = element.value.getDefiningOp();
  return isElementwise(op) && op != convolution.root.getDefiningOp() &&
         (convolution.users.members.contains(op) ||
          (unneeded.contains(op) && depth < maxDepth && hasAllAxes(element)));
}

/// Whether tokens are computed from a tensor that has time further in than
/// channels.
bool Rewriter::isAlongTime(const Element &element, int depth) {
  Element source = *findSource(solver, element);
  SmallVector<Symbol> axes = getAxes(solver, source);
  if (isRebuilt(source, depth))
    for (const auto &[use, input] : getInputs(source))
      if (input.isOfTensor() &&
          getAxes(solver, *findSource(solver, input)).size() == axes.size())
        return isAlongTime(input, depth + 1);
  return axes.size() > 1 && axes.back() == convolution.axes.time &&
         llvm::is_contained(axes, convolution.axes.channel);
}

Rewriter::Packed Rewriter::packSource(Element element, bool isWhole) {
  // To cut the channels last leaves a slice that needs no copy.
  Linear ownChannel = channel;
  optional<Span> channels;
  if (optional<size_t> dim = element.findDim(convolution.axes.channel);
      dim && !isOneSequence) {
    Linear &index = element.indices[*dim];
    Linear origin = solver.getOrigin(index);
    Linear width = solver.getSize(element.value, *dim);
    if (index == origin + channel && *dim + 1 == element.indices.size() &&
        !solver.isEqual(width, solver.getAxisSize(convolution.axes.channel))) {
      channels.emplace(solver.build(b, origin), getSize(channel));
      index = ownChannel = Linear::of(solver.addAxis(width));
    }
  }

  // The axes of each of the op's two dimensions, in the order of memory.
  std::array<SmallVector<Linear>, 2> joined = {
      {{sequence, time}, {ownChannel}}};
  if (isOneSequence)
    joined = {{{sequence, channel}, {time}}};
  SmallVector<Symbol> axes = getAxes(solver, element);
  SmallVector<Linear> order;
  Groups groups;
  SmallVector<AffineExpr> dims;
  for (auto [dim, own] : llvm::enumerate(joined)) {
    if (!isWhole && llvm::none_of(axes, [&own = own](Symbol axis) {
          return llvm::is_contained(own, Linear::of(axis));
        }))
      continue;
    groups.push_back(llvm::to_vector<2>(
        llvm::seq<int64_t>(order.size(), order.size() + own.size())));
    order.append(own);
    dims.push_back(b.getAffineDimExpr(isOneSequence ? 1 - dim : dim));
  }
  Value tensor = arrange(b, solver, element, order);
  if (groups.size() < order.size())
    tensor = collapse(b, tensor, groups);
  if (channels) {
    SmallVector<Span> spans = {*channels};
    if (dims.size() == 2)
      spans.insert(spans.begin(), Span(0, ccv::getSize(b, tensor, 0)));
    tensor = getSlice(b, tensor, spans);
  }
  if (dims.size() == 2)
    return {isOneSequence ? swapLastTwo(b, tensor) : tensor,
            b.getMultiDimIdentityMap(2)};
  return {tensor, AffineMap::get(2, 0, dims, b.getContext())};
}

Value Rewriter::rebuild(const Element &element, int depth) {
  for (const auto &[known, value] : rebuilt)
    if (known == element)
      return value;
  Operation *op = element.value.getDefiningOp();
  auto inputs = getInputs(element);
  SmallVector<Value> values;
  SmallVector<AffineMap> maps;
  for (const auto &[use, input] : inputs) {
    Packed packed = pack(input, depth + 1);
    values.push_back(packed.value);
    maps.push_back(packed.map);
  }
  maps.push_back(b.getMultiDimIdentityMap(2));

  auto cloneBody = [&](ValueRange elements) -> Value {
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    IRMapping mapping;
    for (auto [input, scalar] : llvm::zip(inputs, elements))
      mapping.map(structured ? structured.getMatchingBlockArgument(input.first)
                             : input.first->get(),
                  scalar);
    if (!structured) {
      Value result = b.clone(*op, mapping)->getResult(0);
      result.setType(element.getType());
      return result;
    }
    for (Operation &nested : structured.getBlock()->without_terminator())
      b.clone(nested, mapping);
    return mapping.lookupOrDefault(structured.getBlock()->back().getOperand(0));
  };
  Value result = buildGeneric(
      b, values, tensor::EmptyOp::create(b, packedSizes, element.getType()),
      maps, cloneBody);
  result.getDefiningOp()->setLoc(op->getLoc());
  return rebuilt.emplace_back(element, result).second;
}

/// With a `depth` of 0, the result has both dimensions.
Rewriter::Packed Rewriter::pack(const Element &element, int depth) {
  if (!element.isOfTensor())
    return {element.value, AffineMap::get(2, 0, b.getContext())};
  Element source = *findSource(solver, element);
  Packed packed = {output, b.getMultiDimIdentityMap(2)};
  if (isRebuilt(source, depth))
    packed.value = rebuild(source, depth);
  else if (source.value != convolution.root)
    packed = packSource(source, /*isWhole=*/depth == 0 || hasAllAxes(source));
  packed.value = convert(b, packed.value, element.getType());
  return packed;
}

Value Rewriter::buildState() {
  Value state =
      stack(b, solver, convolution.history, {sequence, channel}, type);
  if (!isOneSequence || solver.getAxisSize(convolution.axes.sequence) == 1)
    return state;
  state = collapse(b, state, joinFirstTwo());
  Sizes sizes = ccv::getSizes(b, state);
  sizes.insert(sizes.begin(), b.getIndexAttr(1));
  return expand(b, state, joinFirstTwo(), sizes);
}

StatefulOp Rewriter::buildOp() {
  // Coefficients are all of the data's type, or all f32.
  Type coefficient = type;
  for (const Element &weight : convolution.weights)
    if (weight.getType() != type || (sum.bias && sum.bias->getType() != type))
      coefficient = b.getF32Type();
  OpFoldResult repeats =
      isOneSequence ? getSize(sequence).getFoldResult(b) : b.getIndexAttr(1);
  auto buildLike = [&](Value tensor) -> Value {
    return tensor::EmptyOp::create(b, ccv::getSizes(b, tensor), type);
  };

  PerOperand<Value> arrays;
  Value input = convert(b, pack(convolution.tokens, /*depth=*/0).value, type);
  arrays[Operand::Input] = input;
  arrays[Operand::Output] = buildLike(input);
  arrays[Operand::Weight] = repeat(
      b, stack(b, solver, convolution.weights, {channel, 0}, coefficient),
      repeats);
  if (sum.bias)
    arrays[Operand::Bias] = repeat(
        b, convert(b, arrange(b, solver, *sum.bias, channel), coefficient),
        repeats);

  Value state = buildState();
  size_t reach = (convolution.weights.size() - 1) * convolution.dilation;
  bool isPooled = convolution.history.size() > reach;
  if (!isPooled) {
    arrays[Operand::InitialState] = state;
    arrays[Operand::FinalState] = buildLike(state);
  } else {
    // A pool is updated in place, and the program left its state alone.
    bool isNew =
        isa_and_present<linalg::FillOp, linalg::TransposeOp, tensor::ConcatOp>(
            state.getDefiningOp());
    arrays[Operand::StatePool] =
        isNew ? state : buildCopy(b, state, buildLike(state));
  }
  return createOp(b, isPooled ? OpKind::Pooled : OpKind::Varlen, arrays,
                  {sum.hasSiLU ? "silu" : "none", convolution.dilation});
}

void Rewriter::replace(const Element &old, const Element &with,
                       function_ref<bool(OpOperand &)> isReplaced) {
  Value tensor =
      convert(b, arrange(b, solver, with, old.indices), old.getType());
  tensor = b.createOrFold<tensor::CastOp>(old.value.getType(), tensor);
  Value(old.value).replaceUsesWithIf(tensor, isReplaced);
}

void Rewriter::run() {
  DominanceInfo dominance;
  for (Symbol size : solver.getAssumptions())
    if (dominance.properlyDominates(solver.getValue(size),
                                    convolution.root.getDefiningOp()))
      cf::AssertOp::create(b, isLess(b, 0, solver.build(b, Linear::of(size))),
                           "a convolution was raised for sizes of at least 1");

  isOneSequence = isAlongTime(convolution.tokens);
  Index rows =
      isOneSequence ? getSize(time) : getSize(sequence) * getSize(time);
  Index columns =
      isOneSequence ? getSize(sequence) * getSize(channel) : getSize(channel);
  packedSizes = {rows.getFoldResult(b), columns.getFoldResult(b)};
  StatefulOp op = buildOp();
  output = op->getResult(0);

  if (convolution.newState) {
    SmallVector<Linear, 4> order = {sequence, channel,
                                    Linear::of(convolution.stateTime)};
    Value state = op->getResult(1);
    if (isOneSequence && solver.getAxisSize(convolution.axes.sequence) != 1)
      state = expand(b, collapse(b, state, joinFirstTwo()), joinFirstTwo(),
                     getSizes(order));
    replace(*convolution.newState, {state, order},
            [&](OpOperand &use) { return isLaterUse(convolution, use); });
  }

  for (const Element &exit : convolution.users.exits) {
    b.setInsertionPoint(exit.value.getDefiningOp());
    Value tensor = pack(exit, /*depth=*/0).value;
    SmallVector<Linear, 4> order = {sequence, time, channel};
    if (isOneSequence) {
      std::swap(order[1], order[2]);
      tensor = swapLastTwo(b, tensor);
    }
    replace(exit, {expand(b, tensor, joinFirstTwo(), getSizes(order)), order},
            [&](OpOperand &use) {
              return !convolution.users.members.contains(getUser(use));
            });
  }
}

void raising::rewrite(Solver &solver, const Sum &sum,
                      const Convolution &convolution,
                      const SetVector<Operation *> &unneeded) {
  Rewriter(solver, sum, convolution, unneeded).run();
}
