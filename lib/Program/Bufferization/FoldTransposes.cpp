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

/// Returns the transposition in the same block that is the only other access to
/// the temporary that `use` has, or null.
static linalg::TransposeOp findSoleTranspose(OpOperand &use) {
  if (!use.get().getDefiningOp<memref::AllocOp>())
    return nullptr;
  linalg::TransposeOp found;
  for (OpOperand &other : use.get().getUses()) {
    Operation *user = other.getOwner();
    if (&other == &use || isa<memref::DimOp>(user))
      continue;
    if (found || !isa<linalg::TransposeOp>(user) ||
        user->getBlock() != use.getOwner()->getBlock())
      return nullptr;
    found = cast<linalg::TransposeOp>(user);
  }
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

/// Has the op write the target of the copy, if that is a new buffer.
static void foldOutput(OpOperand &use, linalg::TransposeOp copy) {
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

  // The target's sizes may be computed only after the op.
  ImplicitLocOpBuilder b(copy.getLoc(), op);
  SmallVector<Value> sizes;
  for (auto [dim, from] : llvm::enumerate(copy.getPermutation()))
    if (target.getType().isDynamicDim(dim))
      sizes.push_back(b.createOrFold<memref::DimOp>(use.get(), from));
  target.getDynamicSizesMutable().assign(sizes);
  target->moveBefore(op);
  use.set(viewTransposed(b, target,
                         invertPermutationVector(copy.getPermutation())));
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
        linalg::TransposeOp copy = findSoleTranspose(use);
        Role role = getInfo(op.identify(use)).role;
        if (copy && role == Role::Read)
          foldInput(use, copy, getAnalysis<AliasAnalysis>());
        else if (copy && role == Role::Written)
          foldOutput(use, copy);
      }
  }
};

} // namespace
