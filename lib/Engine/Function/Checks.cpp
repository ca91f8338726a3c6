//===- Checks.cpp - Errors in place of undefined behavior -----------------===//

#include "ccv/Program/Checks.h"
#include "Steps.h"
#include "ccv/Emit/RuleChecks.h"
#include "ccv/Emit/Tiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Linalg/Transforms/RuntimeOpVerification.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/RuntimeOpVerification.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/RuntimeVerifiableOpInterface.h"
#include "llvm/Support/FormatVariadic.h"

using namespace ccv;
using namespace mlir;

void ccv::registerChecks(DialectRegistry &registry) {
  linalg::registerRuntimeVerifiableOpInterfaceExternalModels(registry);
  memref::registerRuntimeVerifiableOpInterfaceExternalModels(registry);
}

/// Returns "; see argument 1" for those of `buffers` that view an argument.
static std::string nameSources(ValueRange buffers, func::FuncOp entry) {
  SetVector<Value> sources;
  for (Value buffer : buffers) {
    while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
      buffer = view.getViewSource();
    if (llvm::is_contained(entry.getArguments(), buffer))
      sources.insert(buffer);
  }
  std::string text;
  for (Value source : sources)
    text += (text.empty() ? "; see " : " and ") +
            nameArgument(cast<BlockArgument>(source));
  return text;
}

static void checkSizes(LocBuilder &b, StatefulOp op, func::FuncOp entry) {
  buildSizeAssertions(
      b, op, [&](Value holds, const Status &why, Value culprit) {
        cf::AssertOp::create(b, holds,
                             getPlace(op) + why.getMessage() +
                                 (culprit ? nameSources(culprit, entry) : ""));
      });
}

/// For an op that indexes with its loops alone. Unlike upstream's checks, these
/// fold away between buffers that were allocated alike.
static void checkSizes(LocBuilder &b, linalg::LinalgOp op, func::FuncOp entry) {
  DenseMap<AffineExpr, std::pair<OpOperand *, size_t>> firstUses;
  for (OpOperand &use : op->getOpOperands())
    for (auto [dim, loop] :
         llvm::enumerate(op.getMatchingIndexingMap(&use).getResults())) {
      auto [first, firstDim] =
          firstUses.try_emplace(loop, &use, dim).first->second;
      Index expected = getSize(b, first->get(), firstDim);
      Value holds = isEqual(b, getSize(b, use.get(), dim), expected);
      if (matchPattern(holds, m_One()))
        continue;
      cf::AssertOp::create(
          b, holds,
          llvm::formatv(
              "{0}'{1}' op: dimension {2} of operand {3} differs from "
              "dimension {4} of operand {5}{6}",
              getPlace(op), op->getName(), dim, use.getOperandNumber(),
              firstDim, first->getOperandNumber(),
              nameSources({first->get(), use.get()}, entry))
              .str());
    }
}

static void checkSizes(LocBuilder &b, RuntimeVerifiableOpInterface op,
                       func::FuncOp entry) {
  // Upstream's check divides. `ccv-check-arithmetic` has one that does not.
  if (isa<memref::ExpandShapeOp>(*op))
    return;
  op.generateRuntimeVerification(
      b, b.getLoc(), [&](Operation *, StringRef why) -> std::string {
        return llvm::formatv("{0}'{1}' op: {2}{3}", getPlace(op), op->getName(),
                             why.split('\n').first,
                             nameSources(op->getOperands(), entry));
      });
}

void ccv::insertSizeChecks(func::FuncOp entry) {
  SmallVector<Operation *> ops;
  entry->getParentOp()->walk<WalkOrder::PreOrder>(
      [&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops) {
    LocBuilder b(op->getLoc(), op);
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    if (auto stateful = dyn_cast<StatefulOp>(op))
      checkSizes(b, stateful, entry);
    else if (structured && structured.hasOnlyProjectedPermutations())
      checkSizes(b, structured, entry);
    else if (auto other = dyn_cast<RuntimeVerifiableOpInterface>(op))
      checkSizes(b, other, entry);
  }
}
