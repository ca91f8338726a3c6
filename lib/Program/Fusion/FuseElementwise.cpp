//===- FuseElementwise.cpp - Move neighbours into the regions -------------===//
//
// An op is fused only if nothing else needs its result, so that no work is done
// twice. The ops that are chosen for one region are its members.
//
//===----------------------------------------------------------------------===//

#include "RegionBuilder.h"

#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Emit/Arithmetic.h"
#include "ccv/Emit/Effects.h"
#include "ccv/Emit/Outline.h"
#include "ccv/Kernel/ExpandMath.h"
#include "ccv/Program/Passes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace ccv {
#define GEN_PASS_DEF_FUSEELEMENTWISEPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

using Members = SetVector<Operation *>;
/// Why neighbours were left. A later convolution may yet take one.
using Reasons = DenseMap<Operation *, std::string>;

/// A kernel has about ten copies of each region, which LLVM has to compile.
static constexpr int64_t maxSteps = 64;
/// Each takes registers, and some of the 4 KiB of a GPU kernel's parameters.
static constexpr int64_t maxOperands = 16;

namespace {
class Fuser {
public:
  Fuser(StatefulOp op, Reasons &reasons)
      : op(op), rewriter(op.getContext()), reasons(reasons) {}

  void run() {
    sinkSlices(op, [&](Operation *erased) { reasons.erase(erased); });
    fuseConsumer();
    fuseProducer();
    for (Operation *user : op->getResult(0).getUsers())
      for (Operation *next : user->getUsers())
        explainBarrier(user, next);
    if (Operation *source = op.getArray(Operand::Input).getDefiningOp())
      for (Value operand : source->getOperands())
        explainBarrier(source, operand.getDefiningOp());
  }

private:
  void fuseProducer();
  void fuseConsumer();
  Members findUsers();
  bool fuseUsers(Members members);
  void addSources(Members &members, ArrayRef<Value> tensors,
                  function_ref<bool(OpOperand &)> isFused);
  bool admit(Operation *candidate, const Elementwise &elementwise,
             const Members &members);
  void replace(StatefulOp fused, Value result, const Members &members);
  void explainBarrier(Operation *between, Operation *neighbour);

  /// Returns false, so that a refusal can be one statement.
  bool leave(Operation *neighbour, const Twine &why) {
    std::optional<Elementwise> left = Elementwise::match(neighbour);
    if (left && left->getCost() > 0)
      reasons.try_emplace(neighbour, why.str());
    return false;
  }

  StatefulOp op;
  IRRewriter rewriter;
  Reasons &reasons;
};
} // namespace

static bool isSmallEnough(const Members &members) {
  int64_t steps = 0;
  DenseSet<Value> operands;
  for (Operation *member : members) {
    std::optional<Elementwise> elementwise = Elementwise::match(member);
    steps += elementwise->getCost();
    for (const Access &input : elementwise->getInputs())
      if (!members.contains(input.value.getDefiningOp()))
        operands.insert(input.value);
  }
  return steps <= maxSteps && operands.size() <= maxOperands;
}

/// Checks what does not depend on the side that `candidate` is on.
bool Fuser::admit(Operation *candidate, const Elementwise &elementwise,
                  const Members &members) {
  if (candidate->getBlock() != op->getBlock())
    return leave(candidate, "it is not in the convolution's block");
  if (hasWriteBetween(candidate, op))
    return leave(candidate,
                 "a buffer is written between it and the convolution");
  if (std::string obstacle = findObstacle(elementwise.getBody());
      !obstacle.empty())
    return leave(candidate, obstacle);
  if (!llvm::all_of(elementwise.getBody().getArgumentTypes(),
                    isFusedElementType) ||
      !isFusedElementType(getElementTypeOrSelf(candidate->getResult(0))))
    return leave(candidate, "kernels do not load or store one of its types");
  Members grown = members;
  grown.insert(candidate);
  return isSmallEnough(grown) ||
         leave(candidate, "a region has at most " + Twine(maxSteps) +
                              " steps and " + Twine(maxOperands) + " operands");
}

/// Returns the inputs of `member` that have an element for each of its own.
static SmallVector<Value> getFullInputs(Operation *member) {
  SmallVector<Value> inputs;
  std::optional<Elementwise> elementwise = Elementwise::match(member);
  for (auto [value, map] : elementwise->getInputs())
    if (map.isPermutation())
      inputs.push_back(value);
  return inputs;
}

static bool isUsedOnlyBy(Value value, const Members &members,
                         function_ref<bool(OpOperand &)> isFused = nullptr) {
  return llvm::all_of(value.getUses(), [&](OpOperand &use) {
    return members.contains(use.getOwner()) || (isFused && isFused(use));
  });
}

/// Adds the ops that compute `tensors`, and what those need, as far as only
/// members and the uses that are fused need them.
void Fuser::addSources(Members &members, ArrayRef<Value> tensors,
                       function_ref<bool(OpOperand &)> isFused) {
  SmallVector<Value> pending(tensors), shared;
  while (!pending.empty()) {
    Value tensor = pending.pop_back_val();
    Operation *source = tensor.getDefiningOp();
    std::optional<Elementwise> elementwise = Elementwise::match(source);
    if (!elementwise || elementwise->isBroadcast() || members.contains(source))
      continue;
    // Its last user to become a member brings it back.
    if (!isUsedOnlyBy(tensor, members, isFused)) {
      shared.push_back(tensor);
    } else if (admit(source, *elementwise, members)) {
      members.insert(source);
      pending.append(getFullInputs(source));
    }
  }
  for (Value tensor : shared)
    if (!members.contains(tensor.getDefiningOp()))
      leave(tensor.getDefiningOp(), "its result has another user");
}

/// Has `fused` take the place of the op and of `members`. Its output is
/// `result`.
void Fuser::replace(StatefulOp fused, Value result, const Members &members) {
  for (auto [own, created] :
       llvm::zip_equal(op->getResults(), fused->getResults())) {
    Value replaced = own.getResultNumber() == 0 ? result : own;
    replaced.replaceAllUsesWith(rewriter.createOrFold<tensor::CastOp>(
        op.getLoc(), replaced.getType(), created));
  }
  // Broadcasts and empty destinations may be left with no use too.
  Members dead = members;
  Operation *old = std::exchange(op, fused);
  dead.insert(old);
  while (!dead.empty()) {
    Operation *next = dead.pop_back_val();
    bool isOurs =
        next == old || isa<tensor::EmptyOp>(next) || Elementwise::match(next);
    if (!isOurs || !next->use_empty())
      continue;
    for (Value input : getInputs(next))
      if (Operation *source = input.getDefiningOp())
        dead.insert(source);
    reasons.erase(next);
    next->erase();
  }
}

void Fuser::fuseProducer() {
  Fused old = op.getProducer();
  Value input = op.getArray(Operand::Input);
  if (op.getNumTaps() > maxUnrolledTaps) {
    leave(input.getDefiningOp(), "with more than " + Twine(maxUnrolledTaps) +
                                     " taps, each would compute it again");
    return;
  }
  SmallVector<Value> tensors = llvm::filter_to_vector(
      old.inputs, [](Value own) { return isPerElement(own.getType()); });
  tensors.push_back(input);
  Members members;
  addSources(members, tensors, [&](OpOperand &use) {
    return use.getOwner() == op &&
           llvm::is_contained({Operand::Input, Operand::InputGate},
                              op.identify(use));
  });

  RegionBuilder region(members, op.getLoc());
  Value sample = region.apply(
      old, region.getElement({input, rewriter.getMultiDimIdentityMap(2)}));
  if (region.getCost() == (old ? countSteps(*old.body) : 0))
    return;
  std::optional<Access> tokens = region.takeInput();
  if (!tokens) {
    leave(input.getDefiningOp(), "none of its operands is [N, C]");
    return;
  }
  rewriter.setInsertionPoint(op);
  PerOperand<Value> arrays = getArrays(op);
  arrays[Operand::Input] = buildFusedInput(rewriter, *tokens);
  Fused producer = region.finish(rewriter, sample, /*onPadding=*/false);
  replace(createLike(rewriter, op, arrays, {producer, op.getConsumer()}),
          op->getResult(0), members);
}

/// Returns the ops that could be computed from each result as it is, in order.
Members Fuser::findUsers() {
  Members users;
  auto isDerived = [&](Value value) {
    return value == op->getResult(0) || users.contains(value.getDefiningOp());
  };
  for (Operation *next = op->getNextNode(); next; next = next->getNextNode()) {
    std::optional<Elementwise> elementwise;
    if (llvm::any_of(next->getOperands(), isDerived))
      elementwise = Elementwise::match(next);
    if (!elementwise)
      continue;
    auto derived = llvm::make_filter_range(
        elementwise->getInputs(),
        [&](const Access &input) { return isDerived(input.value); });
    if (derived.empty())
      continue;
    if (!llvm::all_of(derived,
                      [](Access input) { return input.map.isIdentity(); }))
      leave(next, "it transposes or broadcasts the convolution's output");
    else if (admit(next, *elementwise, users))
      users.insert(next);
  }
  return users;
}

/// Collects the ops that must move for `value` to be ready before `place`.
/// Fails if one cannot, or needs `convolution`.
static bool findMoves(Value value, Operation *convolution, Operation *place,
                      Members &moves) {
  Operation *source = value.getDefiningOp();
  if (source == convolution || source == place)
    return false;
  if (!source || source->getBlock() != place->getBlock() ||
      source->isBeforeInBlock(place) || moves.contains(source))
    return true;
  return isMemoryEffectFree(source) &&
         llvm::all_of(getInputs(source),
                      [&](Value input) {
                        return findMoves(input, convolution, place, moves);
                      }) &&
         moves.insert(source);
}

/// `members` are users of the output, of which only the last has other users.
bool Fuser::fuseUsers(Members members) {
  Operation *last = members.back();
  Value result = last->getResult(0), output = op.getArray(Operand::Output);
  // A linalg op says where it wants its result, unless that is in place.
  if (auto structured = dyn_cast<linalg::LinalgOp>(last)) {
    Operation *owner = structured.getDpsInits().front().getDefiningOp();
    if (owner != op && !members.contains(owner))
      output = structured.getDpsInits().front();
  }
  SmallVector<Value> tensors;
  for (Operation *member : members)
    tensors.append(getFullInputs(member));
  // A destination outlives the members.
  llvm::erase(tensors, output);
  addSources(members, tensors, nullptr);

  RegionBuilder region(members, op.getLoc());
  Fused old = op.getConsumer();
  region.define(op->getResult(0),
                region.apply(old, region.takeResult(op.getDataType())));
  Value element =
      region.getElement({result, rewriter.getMultiDimIdentityMap(2)});
  if (region.getCost() == (old ? countSteps(*old.body) : 0))
    return true;

  // The op moves down as far as the users of its states allow.
  Operation *place = last;
  for (Value state : op->getResults().drop_front())
    for (Operation *user : state.getUsers())
      if (user = op->getBlock()->findAncestorOpInBlock(*user);
          user && user->isBeforeInBlock(place))
        place = user;
  Members moves;
  if (!findMoves(output, op, place, moves) ||
      !llvm::all_of(region.getLeaves(), [&](const Access &leaf) {
        return findMoves(leaf.value, op, place, moves);
      }))
    return leave(last, "an operand is ready only after the states are used");
  for (Operation *moved : moves)
    moved->moveBefore(place);

  rewriter.setInsertionPoint(place);
  Type elementType = getElementTypeOrSelf(result);
  if (getElementTypeOrSelf(output) != elementType)
    output = tensor::EmptyOp::create(
        rewriter, op.getLoc(),
        tensor::getMixedSizes(rewriter, op.getLoc(), output), elementType);
  PerOperand<Value> arrays = getArrays(op);
  arrays[Operand::Output] = output;
  Fused consumer = region.finish(rewriter, element,
                                 /*onPadding=*/op.getKind() == OpKind::Pooled);
  replace(createLike(rewriter, op, arrays, {op.getProducer(), consumer}),
          result, members);
  return true;
}

void Fuser::fuseConsumer() {
  for (Operation *user : op->getResult(0).getUsers())
    if (user->getBlock() != op->getBlock())
      leave(user, "it is not in the convolution's block");
  Members users = findUsers();
  if (!users.empty() && op.getKind() == OpKind::Pooled && op.getConsumer() &&
      !op.consumesPadding()) {
    leave(users.front(), "the convolution's own consumer skips its padding");
    return;
  }
  // The most users that leave only one result behind.
  SmallVector<Operation *> refused;
  for (; !users.empty(); users.pop_back()) {
    auto isInternal = [&](Operation *source) {
      return isUsedOnlyBy(source->getResult(0), users);
    };
    if (isInternal(op) && llvm::all_of(llvm::drop_end(users), isInternal) &&
        fuseUsers(users))
      break;
    refused.push_back(users.back());
  }
  for (Operation *user : llvm::reverse(refused))
    if (llvm::is_contained(user->getOperands(), op->getResult(0)))
      leave(user, "the result that it reads has another user");
}

void Fuser::explainBarrier(Operation *between, Operation *neighbour) {
  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
          tensor::ExtractSliceOp, tensor::ReshapeOp>(between))
    leave(neighbour, "'" + between->getName().getStringRef() +
                         "' stands between it and the convolution");
}

namespace {
struct FuseElementwisePass
    : ccv::impl::FuseElementwisePassBase<FuseElementwisePass> {
  void runOnOperation() override {
    SmallVector<StatefulOp> ops;
    getOperation()->walk([&](StatefulOp op) {
      if (op.getArray(Operand::Output) && op.isOnTensors())
        ops.push_back(op);
    });
    if (!ops.empty())
      forwardDims(getOperation());
    Reasons reasons;
    for (StatefulOp op : ops)
      Fuser(op, reasons).run();
    getOperation()->walk([&](Operation *op) {
      if (auto left = reasons.find(op); left != reasons.end())
        emitRemark(op->getLoc(), "'")
            << op->getName() << "' is not fused: " << left->second;
    });
  }
};
} // namespace
