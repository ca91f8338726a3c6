//===- LinalgToCCV.cpp - Find the convolutions to raise -------------------===//

#include "InlineHelpers.h"
#include "Rewrite.h"
#include "ccv/Contract/Constraints.h"
#include "ccv/Conversion/LinalgToCCV/Passes.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Emit/Effects.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/SetOperations.h"

namespace ccv {
#define GEN_PASS_DEF_CONVERTLINALGTOCCVPASS
#include "ccv/Conversion/LinalgToCCV/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace ccv::raising;
using namespace mlir;
using Ops = SetVector<Operation *>;

static bool isDepthwiseConvolution(Operation *op) {
  if (!slidesWindow(op))
    return false;
  auto structured = cast<linalg::LinalgOp>(op);
  FailureOr<linalg::ConvolutionDimensions> dims =
      linalg::inferConvolutionDims(structured);
  return succeeded(dims) && !dims->depth.empty() &&
         llvm::all_of(dims->inputChannel, [&](unsigned loop) {
           return structured.getStaticLoopRanges()[loop] == 1;
         });
}

/// Returns the ops that give `op` its tensors.
static Ops findSources(Operation *op) {
  SetVector<Value> inputs(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  Ops sources;
  for (Value input : inputs)
    if (isa<TensorType>(input.getType()) && input.getDefiningOp())
      sources.insert(input.getDefiningOp());
  return sources;
}

/// Whether `op` only moves elements, or computes each by itself.
static bool isSeenThrough(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return op->getNumResults() == 1 && isMemoryEffectFree(op) &&
         (isElementwise(op) ||
          isa_and_present<tensor::TensorDialect>(op->getDialect()) ||
          (structured && structured.getNumReductionLoops() == 0));
}

/// Returns the ops that nothing needs once `convolution` is raised, unless the
/// new op reads them. Each comes after its users.
static Ops findUnneeded(const Sum &sum, const Convolution &convolution) {
  Ops unneeded(llvm::from_range, llvm::reverse(convolution.users.members));
  Value state = convolution.newState ? convolution.newState->value : nullptr;
  auto isGone = [&](OpOperand &use) {
    return !needsElements(use) || unneeded.contains(getUser(use)) ||
           (use.get() == state && isLaterUse(convolution, use));
  };
  SmallVector<Operation *> pending;
  if (state)
    pending.push_back(state.getDefiningOp());
  for (Operation *member : unneeded)
    llvm::append_range(pending, findSources(member));
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val();
    if (op->getBlock() == convolution.root.getDefiningOp()->getBlock() &&
        (sum.parts.contains(op) || isSeenThrough(op)) &&
        llvm::all_of(op->getUses(), isGone) && unneeded.insert(op))
      llvm::append_range(pending, findSources(op));
  }
  return unneeded;
}

static bool hasWriteAmong(const Ops &ops) {
  auto [first, last] = std::minmax_element(
      ops.begin(), ops.end(), std::mem_fn(&Operation::isBeforeInBlock));
  return hasWriteBetween(*first, *last);
}

namespace {

/// Raises the convolutions of one function.
class Raiser {
public:
  explicit Raiser(Region &body)
      : body(body), exact(body, /*assumesPositive=*/false),
        hopeful(body, /*assumesPositive=*/true) {}

  /// Returns whether it has raised any.
  bool run();

private:
  bool raise(Solver &solver, Value root);
  void eraseIfUnused(Operation *op);

  Region &body;
  Solver exact, hopeful;
  /// Why a convolution is left, by its op or else by the last op of its sum.
  DenseMap<Operation *, std::string> reasons;
  /// The parts of sums of slices that are left. A part is no convolution.
  DenseSet<Operation *> skipped;
  /// The solvers know values by their addresses, so none is freed before them.
  Block erased;
};

} // namespace

void Raiser::eraseIfUnused(Operation *op) {
  if (op->getBlock() == &erased || llvm::any_of(op->getUses(), needsElements))
    return;
  // A size can be had without the tensor.
  for (Operation *user : llvm::to_vector(op->getUsers())) {
    std::optional<int64_t> dim = cast<tensor::DimOp>(user).getConstantIndex();
    auto type = dyn_cast<RankedTensorType>(op->getResult(0).getType());
    if (!type || !dim || *dim < 0 || *dim >= type.getRank())
      return;
    Linear size = exact.getSize(op->getResult(0), *dim);
    if (llvm::any_of(size.getTerms(), [&](Linear::Term term) {
          return exact.getValue(term.first) == op->getResult(0);
        }))
      return;
    LocBuilder b(user->getLoc(), user);
    user->getResult(0).replaceAllUsesWith(exact.build(b, size).getValue(b));
    user->dropAllReferences();
    user->moveBefore(&erased, erased.end());
  }
  op->dropAllReferences();
  op->moveBefore(&erased, erased.end());
}

bool Raiser::raise(Solver &solver, Value root) {
  Element whole = spanWhole(solver, root);
  std::optional<Sum> sum = Sum::match(solver, whole);
  if (!sum || !hasTimeAxis(solver, *sum))
    return false;
  auto leave = [&](const std::string &reason) {
    reasons[sum->convolution ? sum->convolution : root.getDefiningOp()] =
        reason;
    return false;
  };
  llvm::Expected<Convolution> convolution =
      Convolution::match(solver, whole, *sum);
  if (!convolution) {
    std::string reason = toString(convolution.takeError());
    // Without its rounding or its SiLU, the sum has a turn of its own.
    if (sum->hasSiLU || sum->isRounded)
      return false;
    if (!sum->convolution)
      skipped.insert_range(sum->parts);
    return leave(reason);
  }
  Ops unneeded = findUnneeded(*sum, *convolution);
  // Something else needs a partial result, which has its own turn.
  if (!llvm::set_is_subset(sum->parts, unneeded))
    return false;
  if (hasWriteAmong(unneeded))
    return leave("a buffer is written between its ops");

  rewrite(solver, *sum, *convolution, unneeded);
  for (Operation *op : unneeded)
    eraseIfUnused(op);
  return true;
}

bool Raiser::run() {
  SmallVector<Operation *> candidates;
  body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    bool isStructured = isa<linalg::LinalgOp>(op);
    if (isStructured || isElementwise(op))
      candidates.push_back(op);
    return isStructured ? WalkResult::skip() : WalkResult::advance();
  });

  // From the end, so that a sum takes in its bias, its SiLU and its rounding.
  bool hasRaised = false;
  for (Operation *op : llvm::reverse(candidates)) {
    if (op->getBlock() == &erased || op->getNumResults() != 1 ||
        op->use_empty() || skipped.contains(op))
      continue;
    Value root = op->getResult(0);
    auto type = dyn_cast<RankedTensorType>(root.getType());
    if (type && !type.getEncoding() && isa<FloatType>(type.getElementType()))
      hasRaised |=
          raise(exact, root) ||
          ((!type.hasStaticShape() || !hopeful.getAssumptions().empty()) &&
           raise(hopeful, root));
  }

  for (Operation *op : candidates) {
    if (op->getBlock() == &erased)
      continue;
    std::string reason = reasons.lookup(op);
    if (reason.empty() && isDepthwiseConvolution(op))
      reason = "it is not a sum, on tensors, of a static number of up to " +
               std::to_string(maxTaps) + " products of floats and a bias";
    if (!reason.empty())
      emitRemark(op->getLoc(), "not raised to ccv: ") << reason;
  }
  return hasRaised;
}

namespace {

struct ConvertLinalgToCCVPass
    : ccv::impl::ConvertLinalgToCCVPassBase<ConvertLinalgToCCVPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    Ops inlined;
    for (auto function : getOperation().getOps<FunctionOpInterface>()) {
      Region &body = function.getFunctionBody();
      auto findHelper = [&](Operation *op) {
        return callsHelper(op, symbols) ? WalkResult::interrupt()
                                        : WalkResult::advance();
      };
      if (body.empty())
        continue;
      if (!body.walk(findHelper).wasInterrupted()) {
        Raiser(body).run();
        continue;
      }
      // Calls stay as they are in a function that has no convolution.
      OwningOpRef<Operation *> copy = function->clone();
      Ops helpers = inlineHelpers(copy.get()->getRegion(0), symbols);
      if (Raiser(copy.get()->getRegion(0)).run()) {
        body.takeBody(copy.get()->getRegion(0));
        inlined.insert_range(helpers);
      }
    }
    for (Operation *helper : inlined)
      if (cast<func::FuncOp>(helper).isPrivate() &&
          SymbolTable::symbolKnownUseEmpty(helper, getOperation()))
        symbols.erase(helper);
  }
};

} // namespace
