//===- FoldTransposes.cpp - From transposed copies to strides -------------===//

#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "ccv/Program/Passes.h"
#include "mlir/Analysis/AliasAnalysis.h"
#include "mlir/Dialect/Bufferization/IR/BufferViewFlowOpInterface.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace ccv {
#define GEN_PASS_DEF_FOLDTRANSPOSESPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Returns the transpositions in the same block that are the only other
/// accesses to the temporary that `use` has, in their order, or none.
static SmallVector<linalg::TransposeOp> findTransposes(OpOperand &use) {
  if (!use.get().getDefiningOp<memref::AllocOp>())
    return {};
  SmallVector<linalg::TransposeOp> found;
  for (OpOperand &other : use.get().getUses()) {
    Operation *user = other.getOwner();
    if (&other == &use || isa<memref::DimOp>(user))
      continue;
    if (!isa<linalg::TransposeOp>(user) ||
        user->getBlock() != use.getOwner()->getBlock())
      return {};
    found.push_back(cast<linalg::TransposeOp>(user));
  }
  llvm::sort(found, [](Operation *first, Operation *second) {
    return first->isBeforeInBlock(second);
  });
  return found;
}

static Value viewTransposed(ImplicitLocOpBuilder &b, Value buffer,
                            ArrayRef<int64_t> order) {
  return memref::TransposeOp::create(
      b, buffer,
      AffineMapAttr::get(AffineMap::getPermutationMap(order, b.getContext())));
}

static bool mayChange(Operation *op, Value buffer, AliasAnalysis &aliases) {
  auto effects = getEffectsRecursively(op);
  return !effects || llvm::any_of(*effects, [&](const auto &effect) {
    return isa<MemoryEffects::Free, MemoryEffects::Write>(effect.getEffect()) &&
           (!effect.getValue() ||
            !aliases.alias(effect.getValue(), buffer).isNo());
  });
}

/// Has the op read the source of the copy, if that keeps its value so long.
static void foldInput(OpOperand &use, linalg::TransposeOp copy,
                      AliasAnalysis &aliases) {
  Operation *op = use.getOwner();
  Value source = copy.getInput();
  if (copy.getInit() != use.get() || !copy->isBeforeInBlock(op) ||
      !cast<MemRefType>(source.getType()).isStrided())
    return;
  for (Operation &later : llvm::make_range(std::next(copy->getIterator()),
                                           std::next(op->getIterator())))
    if (mayChange(&later, source, aliases))
      return;
  ImplicitLocOpBuilder b(copy.getLoc(), op);
  use.set(viewTransposed(b, source, copy.getPermutation()));
  copy.erase();
}

/// Has the op write the target of the copy, if that is a new buffer. An op that
/// updates its operand finds there what `fill` would have transposed.
static void foldOutput(OpOperand &use, linalg::TransposeOp copy,
                       linalg::TransposeOp fill = nullptr) {
  Operation *op = use.getOwner();
  auto target = copy.getInit().getDefiningOp<memref::AllocOp>();
  auto isUnusedUntilCopy = [&](Operation *user) {
    user = copy->getBlock()->findAncestorOpInBlock(*user);
    return user && !user->isBeforeInBlock(copy);
  };
  if (copy.getInput() != use.get() || !op->isBeforeInBlock(copy) || !target ||
      target->getBlock() != copy->getBlock() ||
      !target.getType().getLayout().isIdentity() ||
      !llvm::all_of(target->getUsers(), isUnusedUntilCopy))
    return;

  SmallVector<int64_t> order = invertPermutationVector(copy.getPermutation());
  if (fill && (fill.getInit() != use.get() || !fill->isBeforeInBlock(op) ||
               fill.getPermutation() != ArrayRef(order)))
    return;

  // The target's sizes may be computed only after the op.
  Operation *first = fill ? fill : op;
  ImplicitLocOpBuilder b(copy.getLoc(), first);
  SmallVector<Value> sizes;
  for (auto [dim, from] : llvm::enumerate(copy.getPermutation()))
    if (target.getType().isDynamicDim(dim))
      sizes.push_back(b.createOrFold<memref::DimOp>(use.get(), from));
  target.getDynamicSizesMutable().assign(sizes);
  target->moveBefore(first);
  use.set(viewTransposed(b, target, order));
  if (fill) {
    linalg::CopyOp::create(b, fill.getInput(), target.getResult());
    fill.erase();
  }
  copy.erase();
}

namespace {

/// Upstream's analysis does not know that `memref.transpose` is a view, and
/// would let its source be freed while it is in use.
struct TransposeFlow : bufferization::BufferViewFlowOpInterface::ExternalModel<
                           TransposeFlow, memref::TransposeOp> {
  void populateDependencies(
      Operation *op,
      const bufferization::RegisterDependenciesFn &addFlow) const {
    addFlow(op->getOperands(), op->getResults());
  }
};

struct FoldTransposesPass
    : ccv::impl::FoldTransposesPassBase<FoldTransposesPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.addExtension(+[](MLIRContext *context, memref::MemRefDialect *) {
      memref::TransposeOp::attachInterface<TransposeFlow>(*context);
    });
  }

  void runOnOperation() override {
    SmallVector<StatefulOp> ops;
    getOperation()->walk([&](StatefulOp op) { ops.push_back(op); });
    for (StatefulOp op : ops)
      for (OpOperand &use : op->getOpOperands()) {
        SmallVector<linalg::TransposeOp> copies = findTransposes(use);
        Role role = getInfo(op.identify(use)).role;
        if (copies.size() == 1 && role == Role::Read)
          foldInput(use, copies[0], getAnalysis<AliasAnalysis>());
        else if (copies.size() == 1 && role == Role::Written)
          foldOutput(use, copies[0]);
        else if (copies.size() == 2 && role == Role::Updated)
          foldOutput(use, copies[1], copies[0]);
      }
  }
};

} // namespace
