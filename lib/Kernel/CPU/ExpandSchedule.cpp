//===- ExpandSchedule.cpp - Expand a CPU schedule -------------------------===//

#include "ExpandGradient.h"
#include "SlotInMemory.h"
#include "Strategies/Strategies.h"
#include "ccv/Kernel/CPU/Passes.h"
#include "ccv/Kernel/CPU/Schedule.h"
#include "ccv/Kernel/ExpandMath.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

namespace ccv {
#define GEN_PASS_DEF_EXPANDCPUSCHEDULEPASS
#include "ccv/Kernel/CPU/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Calls `emit` with the item, or one with narrower tiles that fit its
/// channels.
static void fitTiles(WorkItem &item, function_ref<void(WorkItem &)> emit) {
  LocBuilder &b = item.b;
  Index channels = item.operands.getNumChannels();
  auto emitNarrow = [&](int64_t lanes, bool masked) {
    WorkItem narrow(item, item.plan.narrowTo(lanes, masked));
    emit(narrow);
  };
  int64_t lanes =
      std::gcd(item.plan.lanes, item.plan.schedule.getNarrowLanes());
  bool masks = item.plan.schedule.getMasks();
  if (item.plan.strategy != Plan::Strategy::InWindow ||
      item.plan.schedule.getAlongTime() ||
      (lanes == item.plan.lanes && !masks)) {
    buildIf(
        b, isLess(b, channels, item.plan.lanes),
        [&] { emitNarrow(1, /*masked=*/false); }, [&] { emit(item); });
    return;
  }

  Value areFew = isLess(b, channels, 2 * item.plan.lanes);
  // Upstream refuses a view that it knows to be out of bounds.
  if (masks && !channels.getConstant()) {
    buildIf(b, areFew, [&] {
      b.getInsertionBlock()->getParentOp()->setAttr(CCVDialect::maskedAttrName,
                                                    b.getUnitAttr());
      emitNarrow(lanes, /*masked=*/true);
    });
    buildIf(b, negate(b, areFew), [&] { emit(item); });
    return;
  }
  buildIf(
      b, areFew,
      [&] {
        buildIf(
            b, isLess(b, channels, lanes),
            [&] { emitNarrow(1, /*masked=*/false); },
            [&] { emitNarrow(lanes, /*masked=*/false); });
      },
      [&] { emit(item); });
}

static void emitCapture(WorkItem &item, const Sequence &sequence, Index count) {
  buildFor(item.b, 0, item.operands.getCapacity(), 1, [&](Index token) {
    item.forEachSpan(item.plan.lanes, [&](Span inBlock) {
      item.tiles.emitCapture(sequence, token, count, item.toChannels(inBlock));
    });
  });
}

static void emitPrefill(WorkItem &item, const SequenceShare &share) {
  switch (item.plan.strategy) {
  case Plan::Strategy::InMemory:
    emitInMemory(item, share);
    return;
  case Plan::Strategy::InWindow:
    emitInWindow(item, share);
    return;
  case Plan::Strategy::Columns:
    emitColumns(item, share);
    return;
  }
}

static void emitTiles(WorkItem &item, const SequenceShare &share) {
  auto decode =
      item.plan.decodesInRegisters ? emitDecodeInRegisters : emitDecodeInMemory;
  buildIf(
      item.b, canDecode(item, share.sequence),
      [&] { buildIf(item.b, share.isOwner, [&] { decode(item, share); }); },
      [&] { emitPrefill(item, share); });
}

static void emitSnapshots(WorkItem &item, const Sequence &sequence) {
  item.operands.forEachSnapshot(sequence, [&](const Sequence &snapshot) {
    SlotInMemory(item, item.operands.followPath(snapshot)).advance();
  });
}

static void emitShare(WorkItem &item, const SequenceShare &share) {
  if (item.op.hasSnapshots() && item.operands.hasState())
    buildIf(item.b, share.isOwner,
            [&] { emitSnapshots(item, share.sequence); });
  if (item.plan.isNarrow && item.plan.lanes == 1 && !item.plan.isMasked)
    emitSingleChannels(item, share);
  else
    emitTiles(item, share);
  if (item.op.capturesTokens())
    buildIf(item.b, share.isOwner, [&] {
      emitCapture(item, share.sequence,
                  item.operands.loadCaptureCount(share.sequence));
    });
}

static void emitPadding(WorkItem &item, const SequenceShare &share) {
  if (item.op.capturesTokens())
    buildIf(item.b, share.isOwner,
            [&] { emitCapture(item, share.sequence, 0); });
  if (item.op.convolves())
    buildFor(item.b, share.begin, share.end, 1, [&](Index token) {
      auto locate = [&](Span inBlock) {
        return Results{share.sequence, token, item.toChannels(inBlock)};
      };
      item.forEachSpan(
          item.plan.lanes,
          [&](Span inBlock) { item.tiles.storePadding(locate(inBlock)); },
          {[&](Span inBlock) {
            return item.tiles.locateUpdated(locate(inBlock));
          }});
    });
}

static void expandForward(LocBuilder &b, StatefulOp op,
                          CPUScheduleAttr schedule, const CPUTarget &target,
                          Batch::Trust trust) {
  if (op.hasFusion())
    expandMath(op, {schedule.getFma()});
  Batch batch(b, op, trust);
  Positions positions(batch, schedule.getTokenTile(),
                      schedule.getSequenceCost());
  Plan plan(op, schedule, target);
  Index numItems = positions.numTiles * WorkItem::countBlocks(b, batch, plan);
  buildWorkItems(b, numItems, [&](Index number) {
    WorkItem item(b, op, plan, trust, number);
    positions.forEachShare(
        b, item.operands, item.tile,
        [&](const SequenceShare &share) {
          fitTiles(item, [&](WorkItem &fitted) { emitShare(fitted, share); });
        },
        [&](const SequenceShare &share) {
          fitTiles(item, [&](WorkItem &fitted) { emitPadding(fitted, share); });
        });
  });
}

static LogicalResult expand(StatefulOp op, const CPUTarget &target,
                            Batch::Trust trust) {
  Attribute schedule = op.getSchedule();
  std::optional<int64_t> scratchBytes = countScratchBytes(op, schedule);
  if (!scratchBytes)
    return op.emitOpError("has no CPU schedule");
  if (failed(checkExpandable(op, /*window=*/false)))
    return failure();
  // The chosen schedules need far less, but one that was given need not.
  if (*scratchBytes > 4 << 20)
    return op.emitOpError("has a schedule that would overflow the stack");

  LocBuilder b(op.getLoc(), op);
  if (auto forward = dyn_cast<CPUScheduleAttr>(schedule))
    expandForward(b, op, forward, target, trust);
  else
    expandGradient(b, op, cast<CPUGradientScheduleAttr>(schedule), target,
                   trust);
  op.erase();
  return success();
}

namespace {

struct ExpandCPUSchedulePass
    : ccv::impl::ExpandCPUSchedulePassBase<ExpandCPUSchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<CPUTarget> target =
        CPUTarget::getOrEmitError(cpu, getOperation());
    if (!target) {
      signalPassFailure();
      return;
    }
    getOperation()->walk([&](StatefulOp op) {
      if (failed(
              expand(op, *target,
                     clamps ? Batch::Trust::Unchecked : Batch::Trust::Checked)))
        signalPassFailure();
    });
  }
};

} // namespace
