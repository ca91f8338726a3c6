//===- Tiling.cpp - What both emitters of gradients obey ------------------===//

#include "Tiling.h"
#include "ccv/Contract/GradientScratch.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace ccv;
using namespace mlir;

Index ccv::findEndOfSteps(LocBuilder &b, const KernelOperands &operands,
                          const SequenceShare &share) {
  if (!needsSamplesGrad(operands))
    return share.end;
  // Whoever has the last token ends the sequence, and without any its owner.
  Index length = share.sequence.length;
  Index owned = select(b, isEqual(b, length, 0), select(b, share.isOwner, 1, 0),
                       share.end - share.begin);
  return select(b,
                allOf(b, {isEqual(b, share.end, length), isLess(b, 0, owned)}),
                length + operands.getOp().getHistorySize(), share.end);
}

Value ccv::getScratchRows(LocBuilder &b, const Batch &batch, Index tile,
                          Span rows, Span channels) {
  StatefulOp op = batch.getOp();
  auto metadata = memref::ExtractStridedMetadataOp::create(
      b, op.getArray(Operand::Scratch));
  Index step(b, metadata.getConstifiedMixedStrides().front());
  Index rowStep = batch.getNumChannels() * step;
  Index offset =
      Index(b, metadata.getConstifiedMixedOffset()) +
      (tile * countScratchRows(op.getNumTaps()) + rows.begin) * rowStep +
      channels.begin * step;
  return memref::ReinterpretCastOp::create(
      b, metadata.getBaseBuffer(), offset.getFoldResult(b),
      {rows.size.getFoldResult(b), channels.size.getFoldResult(b)},
      {rowStep.getFoldResult(b), step.getFoldResult(b)});
}
