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

void ccv::clearInputGrad(LocBuilder &b, const KernelOperands &operands,
                         const SequenceShare &share, Span channels,
                         int64_t lanes) {
  if (!operands.has(Operand::InputGrad))
    return;
  Index split = roundDown(channels.size, lanes);
  buildFor(b, share.begin, share.end, 1, [&](Index token) {
    auto clear = [&](Index begin, Index end, int64_t count) {
      buildFor(b, begin, end, count, [&](Index at) {
        buildZeroFill(b, operands.getInputGrad(share.sequence, {token, 1},
                                               {channels.begin + at, count}));
      });
    };
    clear(0, split, lanes);
    clear(split, channels.size, 1);
  });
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
