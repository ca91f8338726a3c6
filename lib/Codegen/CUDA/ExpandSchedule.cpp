//===- ExpandSchedule.cpp - Expand a CUDA schedule ------------------------===//
//
// A block takes a tile of positions by a block of channels, and each of its
// threads a few of those channels.
//
//===----------------------------------------------------------------------===//

#include "StatusWord.h"
#include "ThreadEmitter.h"
#include "ccv/Codegen/CUDA/Passes.h"
#include "ccv/Contract/DeviceKernel.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ccv {
#define GEN_PASS_DEF_EXPANDCUDASCHEDULEPASS
#include "ccv/Codegen/CUDA/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

static constexpr int64_t warpSize = 32;

template <typename IdOp>
static Index getId(LocBuilder &b, gpu::Dimension dimension) {
  return Index(b, IdOp::create(b, dimension).getResult());
}

/// Emits the body of the kernel, for an `op` on the kernel's arguments.
static void buildKernelBody(LocBuilder &b, StatefulOp op,
                            CUDAScheduleAttr schedule) {
  Block *entry = b.getInsertionBlock();
  KernelOperands operands(b, op, Batch::Trust::Unchecked);
  Index thread = getId<gpu::ThreadIdOp>(b, gpu::Dimension::x);
  Index tile = getId<gpu::BlockIdOp>(b, gpu::Dimension::x);
  Index block = getId<gpu::BlockIdOp>(b, gpu::Dimension::y);
  block = block + getId<gpu::BlockIdOp>(b, gpu::Dimension::z) * maxGridY;

  // A tile has no more sequences than threads, so these cover them all.
  buildIf(b, isEqual(b, block, 0), [&] {
    buildRuleChecks(b, operands, tile * schedule.getThreads() + thread);
  });

  int64_t lanes = schedule.getLanes();
  Index numChannels = operands.getNumChannels();
  Index threadInRow = block * schedule.getThreads() + thread;
  Index warpBegin = roundDown(threadInRow, warpSize) * lanes;
  Index warpEnd = min(warpBegin + warpSize * lanes, numChannels);

  // Neighbouring threads take neighbouring channels, so accesses still
  // coalesce.
  auto emitSingleChannels = [&] {
    buildFor(b, warpBegin + thread % warpSize, warpEnd, warpSize,
             [&](Index channel) {
               ThreadEmitter(b, entry, op, schedule, operands, {channel, 1})
                   .emit(tile);
             });
  };
  if (lanes == 1) {
    emitSingleChannels();
    return;
  }

  // Alignment is no part of a specialization, so each warp picks its path.
  int64_t bytes = lanes * operands.getStorageType().getIntOrFloatBitWidth() / 8;
  Value isWhole = isEqual(b, warpEnd % lanes, 0);
  auto emitVector = [&] {
    Index first = threadInRow * lanes;
    KernelOperands aligned = operands.assumeAligned(bytes);
    buildIf(b, isLess(b, first, numChannels), [&] {
      ThreadEmitter(b, entry, op, schedule, aligned, {first, lanes}).emit(tile);
    });
  };
  buildIf(b, arith::AndIOp::create(b, isWhole, operands.buildIsAligned(bytes)),
          emitVector, emitSingleChannels);
}

static gpu::GPUFuncOp createKernel(StatefulOp op, CUDAScheduleAttr schedule,
                                   ModuleOp parent) {
  LocBuilder b(op.getLoc(), op.getContext());
  auto module = gpu::GPUModuleOp::create(b, "ccv_module");
  SymbolTable(parent).insert(module, parent.begin());
  parent->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                  b.getUnitAttr());

  b.setInsertionPointToStart(module.getBody());
  buildStatusWord(b);
  auto kernel = gpu::GPUFuncOp::create(
      b, deviceKernelName, b.getFunctionType(op->getOperandTypes(), {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  kernel->setAttr(CCVDialect::kernelAttrName, b.getUnitAttr());
  kernel->setAttr(NVVM::NVVMDialect::getMaxnregAttrName(),
                  b.getI32IntegerAttr(schedule.getRegisters()));
  kernel.setKnownBlockSize(
      ArrayRef<int32_t>{static_cast<int32_t>(schedule.getThreads()), 1, 1});

  b.setInsertionPointToStart(&kernel.front());
  auto inner = cast<StatefulOp>(b.clone(*op));
  inner->setOperands(kernel.getArguments());
  buildKernelBody(b, inner, schedule);
  inner.erase();
  gpu::ReturnOp::create(b);
  return kernel;
}

static LogicalResult expand(StatefulOp op) {
  auto schedule =
      op->getAttrOfType<CUDAScheduleAttr>(CCVDialect::scheduleAttrName);
  if (!schedule)
    return op.emitOpError("has no CUDA schedule");
  if (failed(checkExpandable(op, schedule.getWindow())))
    return failure();
  if (op->getParentOfType<gpu::GPUModuleOp>() ||
      op->getParentOfType<gpu::LaunchOp>())
    return op.emitOpError("must be in host code");
  gpu::GPUFuncOp kernel =
      createKernel(op, schedule, op->getParentOfType<ModuleOp>());

  LocBuilder b(op.getLoc(), op);
  Batch batch(b, op, Batch::Trust::Unchecked);
  // A grid cannot be empty, and an empty batch has its offsets checked too.
  Index numTiles = max(getPositions(schedule).countTiles(batch), 1);
  Index numBlocks = ceilDiv(batch.getNumChannels(),
                            schedule.getThreads() * schedule.getLanes());
  gpu::KernelDim3 grid{numTiles.getValue(b),
                       min(numBlocks, maxGridY).getValue(b),
                       ceilDiv(numBlocks, maxGridY).getValue(b)};
  Value one = Index(1).getValue(b);
  gpu::KernelDim3 block{Index(schedule.getThreads()).getValue(b), one, one};
  gpu::LaunchFuncOp::create(b, kernel, grid, block,
                            /*dynamicSharedMemorySize=*/nullptr,
                            op->getOperands());
  op.erase();
  return success();
}

namespace {

struct ExpandCUDASchedulePass
    : ccv::impl::ExpandCUDASchedulePassBase<ExpandCUDASchedulePass> {
  void runOnOperation() override {
    SmallVector<StatefulOp> ops;
    getOperation().walk([&](StatefulOp op) { ops.push_back(op); });
    for (StatefulOp op : ops)
      if (failed(expand(op)))
        signalPassFailure();
  }
};

} // namespace
