//===- Arrange.cpp - Elements as a tensor of their own --------------------===//

#include "Arrange.h"
#include "ccv/Emit/Reshapes.h"
#include "ccv/Emit/Tiles.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace ccv;
using namespace ccv::raising;
using namespace mlir;
using std::optional;

/// The axis of each dimension, unless its size is 1.
using Layout = SmallVector<optional<Symbol>>;

static Layout getLayout(const Solver &solver, ArrayRef<Linear> indices) {
  Layout layout(indices.size());
  for (auto [axis, index] : llvm::zip_equal(layout, indices))
    for (Symbol own : solver.getAxes(index))
      axis = own;
  return layout;
}

static Layout dropUnits(const Layout &layout) {
  return llvm::filter_to_vector(layout, [](auto axis) { return axis; });
}

static Sizes buildSizes(LocBuilder &b, const Solver &solver,
                        const Layout &layout) {
  return llvm::map_to_vector(layout, [&](optional<Symbol> axis) {
    return solver.build(b, axis ? solver.getAxisSize(*axis) : 1)
        .getFoldResult(b);
  });
}

/// Returns the slice that `element` spans, in the rank of its tensor.
static Value slice(LocBuilder &b, Solver &solver, const Element &element) {
  auto type = cast<ShapedType>(element.value.getType());
  SmallVector<Span> spans;
  bool isWhole = true;
  for (auto [dim, index, axis] :
       llvm::enumerate(element.indices, getLayout(solver, element.indices))) {
    Linear origin = solver.getOrigin(index);
    Linear size = axis ? solver.getAxisSize(*axis) : 1;
    int64_t step = axis ? index.getFactor(*axis) : 1;
    Span &span = spans.emplace_back(solver.build(b, origin),
                                    solver.build(b, size), step);
    bool takesAll = origin == 0 && step == 1 &&
                    solver.isEqual(size, solver.getSize(element.value, dim));
    isWhole &= takesAll && type.isDynamicDim(dim) == !size.getConstant();
    // The op that required these to be equal is going away.
    if (takesAll && size != solver.getSize(element.value, dim))
      cf::AssertOp::create(
          b, isEqual(b, span.size, getSize(b, element.value, dim)),
          "the operands of a convolution differ in a size");
  }
  return isWhole ? element.value : getSlice(b, element.value, spans);
}

/// Groups each dimension of size 1 with a neighbour.
static Groups groupUnits(const Layout &layout) {
  Groups groups(dropUnits(layout).size());
  size_t numSeen = 0;
  for (auto [dim, axis] : llvm::enumerate(layout)) {
    numSeen += axis.has_value();
    if (!groups.empty())
      groups[std::max<size_t>(numSeen, 1) - 1].push_back(dim);
  }
  return groups;
}

/// The two layouts differ only in dimensions of size 1.
static Value reshape(LocBuilder &b, const Solver &solver, Value tensor,
                     const Layout &from, const Layout &to) {
  if (from == to)
    return tensor;
  if (from != dropUnits(from))
    tensor = collapse(b, tensor, groupUnits(from));
  if (to == dropUnits(to))
    return tensor;
  return expand(b, tensor, groupUnits(to), buildSizes(b, solver, to));
}

Value raising::arrange(LocBuilder &b, Solver &solver, const Element &element,
                       ArrayRef<Linear> order) {
  Value tensor = slice(b, solver, element);
  Layout from = getLayout(solver, element.indices),
         to = getLayout(solver, order);
  Layout own = dropUnits(from);
  auto buildEmpty = [&]() -> Value {
    return tensor::EmptyOp::create(b, buildSizes(b, solver, to),
                                   element.getType());
  };
  if (own.size() < dropUnits(to).size()) {
    auto dims = llvm::map_to_vector(own, [&](optional<Symbol> axis) {
      return b.getAffineDimExpr(llvm::find(to, axis) - to.begin());
    });
    return buildGeneric(b, reshape(b, solver, tensor, from, own), buildEmpty(),
                        {AffineMap::get(to.size(), 0, dims, b.getContext()),
                         b.getMultiDimIdentityMap(to.size())},
                        [](ValueRange elements) { return elements.front(); });
  }

  // The dimensions of size 1 go to their places first.
  Layout placed = to;
  ArrayRef rest(own);
  for (optional<Symbol> &axis : placed)
    if (axis)
      axis = rest.consume_front();
  tensor = reshape(b, solver, tensor, from, placed);
  if (placed == to)
    return tensor;
  SmallVector<int64_t> permutation;
  for (auto [dim, axis] : llvm::enumerate(to))
    permutation.push_back(axis ? llvm::find(placed, axis) - placed.begin()
                               : dim);
  return getWrittenArray(
      linalg::TransposeOp::create(b, tensor, buildEmpty(), permutation));
}

Value raising::convert(LocBuilder &b, Value tensor, Type type) {
  if (getElementTypeOrSelf(tensor) == type)
    return tensor;
  Sizes sizes = getSizes(b, tensor);
  return buildGeneric(
      b, tensor, tensor::EmptyOp::create(b, sizes, type),
      SmallVector<AffineMap>(2, b.getMultiDimIdentityMap(sizes.size())),
      [&](ValueRange elements) {
        return convertScalarToDtype(b, b.getLoc(), elements.front(), type,
                                    /*isUnsignedCast=*/false);
      });
}

/// Returns the first elements that one slice holds, by an axis for them.
static std::pair<Element, Symbol> takeRun(Solver &solver,
                                          ArrayRef<Element> &elements) {
  Element run = elements.front();
  size_t dim = 0;
  int64_t step = 0;
  if (run.value && elements.size() > 1 && elements[1].value == run.value) {
    dim = llvm::mismatch(run.indices, elements[1].indices).first -
          run.indices.begin();
    if (dim < run.indices.size() && solver.getAxes(run.indices[dim]).empty())
      step = (elements[1].indices[dim] - run.indices[dim])
                 .getConstant()
                 .value_or(0);
  }
  auto advance = [&](const Linear &count) {
    Element later = run;
    if (step > 0)
      later.indices[dim] = later.indices[dim] + count * step;
    return later;
  };
  size_t length = 1;
  while (length < elements.size() && elements[length] == advance(length))
    ++length;
  elements = elements.drop_front(length);
  Symbol axis = solver.addAxis(length);
  return {advance(Linear::of(axis)), axis};
}

Value raising::stack(LocBuilder &b, Solver &solver, ArrayRef<Element> elements,
                     ArrayRef<Linear> order, Type type) {
  auto buildZeros = [&](const Linear &count) {
    Sizes sizes = buildSizes(b, solver, getLayout(solver, order));
    sizes.push_back(solver.build(b, count).getFoldResult(b));
    Value empty = tensor::EmptyOp::create(b, sizes, type);
    return count == 0 ? empty : buildZeroFill(b, empty);
  };
  if (elements.empty())
    return buildZeros(0);
  SmallVector<Value> parts;
  while (!elements.empty()) {
    auto [run, axis] = takeRun(solver, elements);
    SmallVector<Linear> extended(order);
    extended.push_back(Linear::of(axis));
    parts.push_back(run.value
                        ? convert(b, arrange(b, solver, run, extended), type)
                        : buildZeros(solver.getAxisSize(axis)));
  }
  if (parts.size() == 1)
    return parts.front();
  return tensor::ConcatOp::create(b, order.size(), parts);
}
