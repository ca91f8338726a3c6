//===- ExpandSchedule.cpp - Expand a CPU schedule -------------------------===//

#include "Strategies/Strategies.h"
#include "ccv/Codegen/CPU/Passes.h"
#include "ccv/Codegen/ExpandMath.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ccv {
#define GEN_PASS_DEF_EXPANDCPUSCHEDULEPASS
#include "ccv/Codegen/CPU/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Calls `cover` with a width of span that fits the block, which may be
/// narrower than a tile.
static void chooseWidth(WorkItem &item, function_ref<void(int64_t)> cover) {
  buildIf(
      item.b, isLess(item.b, item.numChannels, item.lanes), [&] { cover(1); },
      [&] { cover(item.lanes); });
}

static void emitCapture(WorkItem &item, const Sequence &sequence, Index count) {
  buildFor(item.b, 0, item.operands.getCapacity(), 1, [&](Index token) {
    chooseWidth(item, [&](int64_t width) {
      item.forEachSpan(0, item.numChannels, width, [&](Span inBlock) {
        item.tiles.emitCapture(sequence, token, count,
                               item.toChannels(inBlock));
      });
    });
  });
}

static void emitShare(WorkItem &item, const SequenceShare &share) {
  LocBuilder &b = item.b;
  buildIf(
      b, isLess(b, item.numChannels, item.lanes),
      [&] { emitSingleChannels(item, {share}); },
      [&] { (item.window ? emitInWindow : emitInMemory)(item, {share}); });
  if (item.op.capturesTokens())
    buildIf(b, share.isOwner, [&] {
      emitCapture(item, share.sequence,
                  item.operands.loadCaptureCount(share.sequence));
    });
}

static void emitPadding(WorkItem &item, const SequenceShare &share) {
  if (item.op.capturesTokens())
    buildIf(item.b, share.isOwner,
            [&] { emitCapture(item, share.sequence, 0); });
  if (item.op.hasOutput())
    buildFor(item.b, share.begin, share.end, 1, [&](Index token) {
      auto locate = [&](Span inBlock) {
        return Results{share.sequence, token, item.toChannels(inBlock)};
      };
      chooseWidth(item, [&](int64_t width) {
        item.forEachResultSpan(
            0, item.numChannels, width, locate,
            [&](Span inBlock) { item.tiles.storePadding(locate(inBlock)); });
      });
    });
}

static LogicalResult expand(StatefulOp op) {
  auto schedule =
      op->getAttrOfType<CPUScheduleAttr>(CCVDialect::scheduleAttrName);
  if (!schedule)
    return op.emitOpError("has no CPU schedule");
  if (failed(checkExpandable(op, schedule.getWindow())))
    return failure();

  // The chosen schedules need far less, but one that was given need not.
  constexpr int64_t maxStackBytes = 4 << 20;
  int64_t rows = (op.getNumTaps() * (op.getProducer() ? 2 : 1)) +
                 (schedule.getWindow() ? *op.getStateWidth() : 0);
  if (rows * (schedule.getChannelBlock() + schedule.getLanes()) * 4 >
      maxStackBytes)
    return op.emitOpError("has a schedule that would overflow the stack");

  if (op.hasFusion())
    expandMath(op, {schedule.getFma()});
  LocBuilder b(op.getLoc(), op);
  Batch batch(b, op, Batch::Trust::Checked);
  Positions positions{schedule.getTokenTile(), schedule.getSequenceCost()};
  Index numTiles = positions.countTiles(batch);
  Index numItems = numTiles * WorkItem::countBlocks(batch, schedule);

  auto loop = scf::ForallOp::create(
      b, ArrayRef<OpFoldResult>(numItems.getFoldResult(b)), ValueRange(),
      std::nullopt);
  loop->setAttr(CCVDialect::kernelAttrName, b.getUnitAttr());
  b.setInsertionPointToStart(loop.getBody());
  WorkItem item(b, op, schedule, Index(b, loop.getInductionVar(0)));
  positions.forEachShare(
      b, item.operands, item.tile,
      [&](const SequenceShare &share) { emitShare(item, share); },
      [&](const SequenceShare &share) { emitPadding(item, share); });
  op.erase();
  return success();
}

namespace {

struct ExpandCPUSchedulePass
    : ccv::impl::ExpandCPUSchedulePassBase<ExpandCPUSchedulePass> {
  void runOnOperation() override {
    getOperation()->walk([&](StatefulOp op) {
      if (failed(expand(op)))
        signalPassFailure();
    });
  }
};

} // namespace
