//===- ExpandSchedule.cpp - Expand a CUDA schedule ------------------------===//

#include "Kernels.h"
#include "ccv/Kernel/CUDA/Launch.h"
#include "ccv/Kernel/CUDA/Passes.h"
#include "ccv/Kernel/CUDA/Schedule.h"
#include "ccv/Kernel/CUDA/StatusWord.h"
#include "ccv/Kernel/TileEmitter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace ccv {
#define GEN_PASS_DEF_EXPANDCUDASCHEDULEPASS
#include "ccv/Kernel/CUDA/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// A block that needs more registers than a multiprocessor has cannot launch.
/// Each quarter of one deals its own to its warps, 8 for a thread at a time.
static int64_t getRegisterLimit(int64_t threads, int64_t registers) {
  constexpr int64_t registersPerQuarter = 16384;
  int64_t warps = llvm::divideCeil(threads, 4 * warpSize);
  return std::min(registers, registersPerQuarter / (warps * warpSize) / 8 * 8);
}

/// `emit` gets a copy of `op` on the kernel's arguments, and the grid's
/// parameters.
template <typename Schedule, typename Emit>
static gpu::GPUFuncOp createKernel(StatefulOp op, Schedule schedule,
                                   unsigned numParameters, Emit emit) {
  LocBuilder b(op.getLoc(), op.getContext());
  SmallVector<Type> types(op->getOperandTypes());
  types.append(numParameters, b.getIndexType());
  gpu::GPUFuncOp kernel = createKernelFor(op, "ccv_module", types);
  addStatusWord(kernel);
  kernel->setAttr(CCVDialect::kernelAttrName, b.getUnitAttr());
  kernel->setAttr(NVVM::NVVMDialect::getMaxnregAttrName(),
                  b.getI32IntegerAttr(getRegisterLimit(
                      schedule.getThreads(), schedule.getRegisters())));
  kernel->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(),
                  b.getDenseI32ArrayAttr(schedule.getThreads()));

  b.setInsertionPointToStart(&kernel.front());
  auto inner = cast<StatefulOp>(b.clone(*op));
  ValueRange arguments = kernel.getArguments();
  inner->setOperands(arguments.take_front(op->getNumOperands()));
  emit(b, inner, arguments.drop_front(op->getNumOperands()));
  inner.erase();
  gpu::ReturnOp::create(b);
  return kernel;
}

template <typename Grid>
static void buildLaunch(LocBuilder &b, StatefulOp op, gpu::GPUFuncOp kernel,
                        const Grid &planned) {
  const auto &[blocks, threads, parameters] = planned;
  SmallVector<Value> arguments(op->getOperands());
  for (Index parameter : parameters.list())
    arguments.push_back(parameter.getValue(b));
  arguments.push_back(getNoMailbox(b));
  Value one = Index(1).getValue(b);
  gpu::KernelDim3 grid{blocks[0].getValue(b), blocks[1].getValue(b),
                       blocks[2].getValue(b)};
  gpu::KernelDim3 block{threads.getValue(b), one, one};
  gpu::LaunchFuncOp::create(b, kernel, grid, block,
                            /*dynamicSharedMemorySize=*/nullptr, arguments);
}

static void expandForward(LocBuilder &host, const Batch &batch,
                          CUDAScheduleAttr schedule,
                          const DeviceGeometry &geometry) {
  StatefulOp op = batch.getOp();
  if (op.hasFusion())
    expandMath(op, gpuMath);
  gpu::GPUFuncOp kernel =
      createKernel(op, schedule, GridParameters<Index>::count,
                   [&](LocBuilder &b, StatefulOp inner, ValueRange grid) {
                     emitForwardKernel(b, inner, schedule, geometry, grid);
                   });
  buildLaunch(host, op, kernel,
              planGrid<Index>(geometry, schedule.getMultiprocessors(),
                              batch.getNumTokens(), batch.getNumSequences(),
                              batch.getNumChannels()));
}

static void expandGradient(LocBuilder &host, const Batch &batch,
                           CUDAGradientScheduleAttr schedule,
                           const DeviceGeometry &geometry) {
  StatefulOp op = batch.getOp();
  gpu::GPUFuncOp kernel =
      createKernel(op, schedule, GradientParameters<Index>::count,
                   [&](LocBuilder &b, StatefulOp inner, ValueRange grid) {
                     emitGradientKernel(b, inner, schedule, geometry, grid);
                   });
  for (int64_t step : llvm::seq(sumsOverTokens(op.getPresence()) ? 2 : 1))
    buildLaunch(
        host, op, kernel,
        planGradientGrid<Index>(geometry, step, schedule.getMultiprocessors(),
                                batch.getNumTokens(), batch.getNumSequences(),
                                batch.getNumChannels(), op.getNumTaps()));
}

static LogicalResult expand(StatefulOp op, StringRef arch) {
  auto forward = dyn_cast_if_present<CUDAScheduleAttr>(op.getSchedule());
  auto gradient =
      dyn_cast_if_present<CUDAGradientScheduleAttr>(op.getSchedule());
  if (op.isGradient() ? !gradient : !forward)
    return op.emitOpError("has no CUDA schedule");
  if (failed(checkExpandable(op, forward && forward.getWindow())))
    return failure();
  if (op->getParentOfType<gpu::GPUModuleOp>() ||
      op->getParentOfType<gpu::LaunchOp>())
    return op.emitOpError("must be in host code");
  if (failed(dropMemorySpaces(op)))
    return failure();
  LocBuilder b(op.getLoc(), op);
  Batch batch(b, op, Batch::Trust::Unchecked);
  DeviceGeometry geometry = getGeometry(op, arch);
  if (forward)
    expandForward(b, batch, forward, geometry);
  else
    expandGradient(b, batch, gradient, geometry);
  op.erase();
  return success();
}

namespace {

struct ExpandCUDASchedulePass
    : ccv::impl::ExpandCUDASchedulePassBase<ExpandCUDASchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<StatefulOp> ops;
    getOperation().walk([&](StatefulOp op) { ops.push_back(op); });
    for (StatefulOp op : ops)
      if (failed(expand(op, arch)))
        signalPassFailure();
  }
};

} // namespace
