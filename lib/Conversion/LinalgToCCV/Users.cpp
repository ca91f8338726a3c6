//===- Users.cpp - Which outputs of a sum are used ------------------------===//

#include "Users.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/MapVector.h"

#include <set>

using namespace ccv;
using namespace ccv::raising;
using namespace mlir;
using std::nullopt;
using std::optional;

/// More would not be fused anyway.
static constexpr size_t maxMembers = 64;

namespace {

/// Some of the sum's outputs, by their time.
struct Window {
  Linear begin, length;
};

/// How a tensor holds those.
struct Placement {
  /// Its dimensions for sequences, time and channels, unless their size is 1.
  std::array<optional<size_t>, 3> dims;
  Window window;
};

class Walker {
public:
  Walker(Solver &solver, const Element &root, const Axes &axes)
      : solver(solver), root(root), axes(axes) {}

  /// Takes the ops that hold at least `wanted`.
  void run(optional<Window> wanted);
  bool contains(const Window &outer, const Window &inner) {
    return solver.isAtMost(outer.begin, inner.begin) &&
           solver.isAtMost(inner.begin + inner.length,
                           outer.begin + outer.length);
  }
  bool isExit(Value tensor) const {
    return llvm::any_of(tensor.getUses(), [&](OpOperand &use) {
      Operation *user = getUser(use);
      return needsElements(use) && (user->getNumResults() != 1 ||
                                    !placements.contains(user->getResult(0)));
    });
  }

  llvm::MapVector<Value, Placement> placements;

private:
  SmallVector<Element> listInputs(const Element &result);
  optional<Element> span(Operation *op);
  optional<Placement> place(Operation *op);
  optional<Placement> derive(const Element &result, const Element &input);

  Solver &solver;
  const Element &root;
  Axes axes;
  /// The tensors whose users may all be members.
  DenseSet<Value> open;
};

} // namespace

optional<Element> Walker::span(Operation *op) {
  if (op->getBlock() != root.value.getDefiningOp()->getBlock() ||
      op->getNumResults() != 1)
    return nullopt;
  auto type = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  if (!type || type.getEncoding())
    return nullopt;
  return spanWhole(solver, op->getResult(0));
}

SmallVector<Element> Walker::listInputs(const Element &result) {
  if (optional<Element> copied = findCopied(solver, result))
    return {*copied};
  if (!isElementwise(result.value.getDefiningOp()))
    return {};
  return llvm::to_vector(llvm::make_second_range(getInputs(result)));
}

optional<Placement> Walker::derive(const Element &result,
                                   const Element &input) {
  Placement from = placements.lookup(input.value), to = {{}, from.window};
  for (auto [role, dim] : llvm::enumerate(from.dims)) {
    if (!dim)
      continue;
    const Linear &index = input.indices[*dim];
    Linear origin = solver.getOrigin(index), size = 1;
    for (Symbol axis : solver.getAxes(index)) {
      if (index != origin + Linear::of(axis))
        return nullopt;
      to.dims[role] = result.findDim(axis);
      size = solver.getAxisSize(axis);
    }
    if (role == 1)
      to.window = {from.window.begin + origin, size};
    else if (origin != 0 ||
             !solver.isEqual(size, solver.getSize(input.value, *dim)))
      return nullopt;
  }
  // No element is repeated, and none is taken from a diagonal.
  return llvm::all_of(getAxes(solver, result),
                      [&](Symbol axis) {
                        return llvm::count(to.dims, result.findDim(axis)) == 1;
                      })
             ? optional(to)
             : nullopt;
}

optional<Placement> Walker::place(Operation *op) {
  Element result = *span(op);
  optional<Placement> found;
  for (const Element &input : listInputs(result)) {
    if (!placements.contains(input.value))
      continue;
    optional<Placement> own =
        open.contains(input.value) ? derive(result, input) : nullopt;
    if (!own || (found && (found->dims != own->dims ||
                           found->window.begin != own->window.begin)))
      return nullopt;
    found = own;
  }
  return found;
}

void Walker::run(optional<Window> wanted) {
  auto isEarlier = [](Operation *lhs, Operation *rhs) {
    return lhs->isBeforeInBlock(rhs);
  };
  std::set<Operation *, decltype(isEarlier)> pending(isEarlier);
  auto add = [&](Value tensor, const Placement &placement) {
    placements[tensor] = placement;
    SmallVector<Operation *> users;
    for (OpOperand &use :
         llvm::make_filter_range(tensor.getUses(), needsElements)) {
      Operation *user = getUser(use);
      optional<Element> result = span(user);
      if (!result || listInputs(*result).empty())
        return;
      users.push_back(user);
    }
    open.insert(tensor);
    pending.insert(users.begin(), users.end());
  };

  placements.clear();
  open.clear();
  add(root.value, {{root.findDim(axes.sequence), root.findDim(axes.time),
                    root.findDim(axes.channel)},
                   {0, solver.getAxisSize(axes.time)}});
  while (!pending.empty() && placements.size() < maxMembers) {
    Operation *op = pending.extract(pending.begin()).value();
    if (optional<Placement> placement = place(op);
        placement && (!wanted || contains(placement->window, *wanted)))
      add(op->getResult(0), *placement);
  }
}

optional<Users> Users::find(Solver &solver, const Element &root,
                            const Axes &axes) {
  Walker walker(solver, root, axes);
  walker.run(/*wanted=*/nullopt);
  optional<Window> widest;
  for (auto &[tensor, placement] : walker.placements)
    if (walker.isExit(tensor) &&
        (!widest || walker.contains(placement.window, *widest)))
      widest = placement.window;
  if (!widest)
    return nullopt;

  // What takes fewer outputs can take them from an exit.
  walker.run(widest);
  Users users = {widest->begin, solver.addAxis(widest->length)};
  for (auto &[tensor, placement] : walker.placements) {
    users.members.insert(tensor.getDefiningOp());
    if (!walker.isExit(tensor))
      continue;
    if (!walker.contains(*widest, placement.window))
      return nullopt;
    Element &exit = users.exits.emplace_back(Element{tensor});
    exit.indices.resize(cast<ShapedType>(tensor.getType()).getRank());
    for (auto [dim, axis] :
         llvm::zip_equal(placement.dims,
                         std::array{axes.sequence, users.time, axes.channel}))
      if (dim)
        exit.indices[*dim] = Linear::of(axis);
  }
  return users;
}
