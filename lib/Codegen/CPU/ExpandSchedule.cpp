//===- ExpandSchedule.cpp - Expand a CPU schedule -------------------------===//
#include "WorkItemEmitter.h"
#include "ccv/Codegen/CPU/Passes.h"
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

static LogicalResult expand(StatefulOp op) {
  auto schedule =
      op->getAttrOfType<CPUScheduleAttr>(CCVDialect::scheduleAttrName);
  if (!schedule)
    return op.emitOpError("has no CPU schedule");
  if (failed(checkExpandable(op, schedule.getWindow())))
    return failure();

  // The chosen schedules need far less, but one that was given need not.
  constexpr int64_t maxStackBytes = 4 << 20;
  int64_t rows =
      op.getNumTaps() + (schedule.getWindow() ? *op.getStateWidth() : 0);
  if (rows * (schedule.getChannelBlock() + schedule.getLanes()) * 4 >
      maxStackBytes)
    return op.emitOpError("has a schedule that would overflow the stack");

  LocBuilder b(op.getLoc(), op);
  Batch batch(b, op, Batch::Trust::Checked);
  Index numItems = WorkItemEmitter::countItems(batch, schedule);

  auto loop = scf::ForallOp::create(
      b, ArrayRef<OpFoldResult>(numItems.getFoldResult(b)), ValueRange(),
      std::nullopt);
  loop->setAttr(CCVDialect::kernelAttrName, b.getUnitAttr());
  b.setInsertionPointToStart(loop.getBody());
  WorkItemEmitter(b, op, schedule).emit(Index(b, loop.getInductionVar(0)));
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
