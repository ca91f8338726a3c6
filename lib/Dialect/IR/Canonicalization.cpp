//===- Canonicalization.cpp - Simpler forms of an op ----------------------===//

#include "ccv/Dialect/IR/CCVOps.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace ccv;
using namespace mlir;

/// Replaces `op` with one that lacks the `dropped` operands, whose results must
/// have no uses.
static void rebuild(PatternRewriter &rewriter, StatefulOp op,
                    ArrayRef<Operand> dropped) {
  PerOperand<Value> arrays = getArrays(op);
  for (Operand operand : dropped)
    arrays[operand].reset();
  replaceWithOperands(rewriter, op, arrays);
}

template <typename OpT>
static LogicalResult renameSwish(OpT op, PatternRewriter &rewriter) {
  if (op.getActivation() != "swish")
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.setActivation("silu"); });
  return success();
}

/// A bias of -0 stays, since it can change the sign of a zero.
template <typename OpT>
static LogicalResult dropZeroBias(OpT op, PatternRewriter &rewriter) {
  if (!op.getBias() || !matchPattern(op.getBias(), m_PosZeroFloat()))
    return failure();
  rebuild(rewriter, op, Operand::Bias);
  return success();
}

template <typename OpT>
static LogicalResult dropUnusedCapture(OpT op, PatternRewriter &rewriter) {
  Value update = op.getStateUpdate();
  bool isUnused = update ? isa<TensorType>(update.getType()) &&
                               op.getResults().back().use_empty()
                         : op.getStateUpdateCapacity() > 0;
  if (!isUnused)
    return failure();
  rebuild(rewriter, op, {Operand::CaptureCount, Operand::StateUpdate});
  return success();
}

template <typename OpT>
static void populatePatterns(RewritePatternSet &patterns) {
  patterns.add(renameSwish<OpT>)
      .add(dropZeroBias<OpT>)
      .add(dropUnusedCapture<OpT>);
}

void VarlenCausalConvOp::getCanonicalizationPatterns(
    RewritePatternSet &patterns, MLIRContext *) {
  populatePatterns<VarlenCausalConvOp>(patterns);
}

void PooledCausalConvOp::getCanonicalizationPatterns(
    RewritePatternSet &patterns, MLIRContext *) {
  populatePatterns<PooledCausalConvOp>(patterns);
}

/// A gradient that nothing uses is not computed.
LogicalResult VarlenCausalConvGradOp::canonicalize(VarlenCausalConvGradOp op,
                                                   PatternRewriter &rewriter) {
  auto stateful = cast<StatefulOp>(*op);
  SmallVector<Operand> unused;
  for (OpResult result : op->getResults())
    if (Operand operand = stateful.identify(*op.getTiedOpOperand(result));
        result.use_empty() && operand != Operand::Scratch)
      unused.push_back(operand);
  if (unused.empty())
    return renameSwish(op, rewriter);
  rebuild(rewriter, stateful, unused);
  return success();
}
