//===- ExpandSchedule.cpp - Expand a CUDA schedule ------------------------===//
//
// DeviceGrid.h tells what each row of the grid does. A thread takes a few of
// its channels.
//
//===----------------------------------------------------------------------===//

#include "EarlyStart.h"
#include "ThreadEmitter.h"
#include "ccv/Kernel/CUDA/Launch.h"
#include "ccv/Kernel/CUDA/Passes.h"
#include "ccv/Kernel/CUDA/Schedule.h"
#include "ccv/Kernel/CUDA/StatusWord.h"
#include "ccv/Kernel/GradientEmitter.h"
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

using gpu::Dimension;

template <typename IdOp>
static Index getId(LocBuilder &b, Dimension dimension) {
  return Index(b, IdOp::create(b, dimension).getResult());
}

static Index getRow(LocBuilder &b) {
  return getId<gpu::BlockIdOp>(b, Dimension::y) +
         getId<gpu::BlockIdOp>(b, Dimension::z) *
             getId<gpu::GridDimOp>(b, Dimension::y);
}

/// Returns a thread's number in its row of the grid.
static Index getThread(LocBuilder &b) {
  return getId<gpu::BlockIdOp>(b, Dimension::x) *
             getId<gpu::BlockDimOp>(b, Dimension::x) +
         getId<gpu::ThreadIdOp>(b, Dimension::x);
}

/// For a row of the grid that checks the R rules, counted among those.
static void emitCheckRow(LocBuilder &b, const Batch &batch,
                         const DeviceGeometry &geometry, Index row) {
  Index rowSize = getId<gpu::GridDimOp>(b, Dimension::x) *
                  getId<gpu::BlockDimOp>(b, Dimension::x);
  buildRuleChecks(b, batch, row * rowSize + getThread(b),
                  geometry.checkersPerSequence);
}

/// Emits the body of a gradient's kernel, in which a thread has one channel.
static void emitGradient(LocBuilder &b, StatefulOp op,
                         CUDAGradientScheduleAttr schedule,
                         const DeviceGeometry &geometry, Index step) {
  Block *entry = b.getInsertionBlock();
  KernelOperands batch(b, op, Batch::Trust::Unchecked);
  Index row = getRow(b), channel = getThread(b);
  GradientEmitter emitter(
      b, entry, batch,
      {op, /*unrollTaps=*/true, /*fma=*/true, SiLUForm::Approximate},
      {schedule.getRows(), /*lanes=*/1, /*maxChannels=*/1}, {channel, 1});
  Index numTiles = GradientEmitter::getPositions(batch).numTiles;
  Value hasChannel = isLess(b, channel, batch.getNumChannels());
  buildIf(
      b, isEqual(b, step, 0),
      [&] {
        buildIf(
            b, isLess(b, row, numTiles),
            [&] { buildIf(b, hasChannel, [&] { emitter.emitTile(row); }); },
            [&] { emitCheckRow(b, batch, geometry, row - numTiles); });
      },
      [&] { buildIf(b, hasChannel, [&] { emitter.emitTotal(row); }); });
}

namespace {

/// Emits the body of a kernel, for an op on the kernel's arguments.
class KernelEmitter {
public:
  KernelEmitter(LocBuilder &b, StatefulOp op, CUDAScheduleAttr schedule,
                const DeviceGeometry &geometry, ValueRange parameters)
      : b(b), entry(b.getInsertionBlock()), schedule(schedule),
        geometry(geometry), operands(b, op, Batch::Trust::Unchecked),
        grid{Index(b, parameters[0]).narrow(), Index(b, parameters[1]),
             Index(b, parameters[2]).narrow(), Index(b, parameters[3]),
             Index(b, parameters[4])},
        thread(getThread(b)), lane((thread % warpSize).narrow()),
        warpBegin(roundDown(thread, warpSize) * schedule.getLanes()) {}

  void emit() {
    Index row = getRow(b);
    Index tile = row - operands.getNumSequences();
    if (geometry.canStartEarly)
      buildIf(b, isEqual(b, grid.startsEarly, 1), [&] {
        buildIf(b, allOf(b, {isLess(b, tile, 0), hasVector()}), [&] {
          buildEarlyPrefetches(b, operands, row, thread * schedule.getLanes());
        });
        buildWaitForPrevious(b);
      });
    auto emitWork = [&] {
      buildIf(b, isLess(b, warpBegin, operands.getNumChannels()), [&] {
        buildIf(
            b, isLess(b, tile, 0), [&] { emitSequence(row.narrow()); },
            [&] { emitTile(tile.narrow()); });
      });
    };
    buildIf(b, isLess(b, tile, grid.numTiles), emitWork,
            [&] { emitCheckRow(b, operands, geometry, tile - grid.numTiles); });
  }

private:
  using EmitFn = function_ref<void(ThreadEmitter)>;

  void emitSequence(Index index) {
    auto emit = [&](ThreadEmitter emitter) {
      emitter.emitSequence(index, grid.meanLength);
    };
    choosePath([&] { buildIf(b, hasVector(), [&] { onVector(emit); }); },
               [&] { onEachChannel(emit); });
  }

  void emitTile(Index index) {
    if (!operands.getOp().convolves())
      return;
    Index begin = index * grid.tileLength + geometry.firstTiledToken;
    Tile tile{begin,
              min(grid.tileLength, operands.getNumTokens().narrow() - begin)};
    auto findWork = [&] {
      return findTileWork(b, operands, tile, lane, geometry.headLength,
                          grid.sequencesPerToken);
    };
    // A thread with no channels must still vote, so it only stores nothing.
    auto findOwnWork = [&] {
      TileWork work = findWork();
      Value none = arith::ConstantIntOp::create(b, 0, 32);
      for (Value *mask : {&work.computed, &work.zeroed, &work.broken})
        if (!isZeroInteger(*mask))
          *mask = arith::SelectOp::create(b, hasVector(), *mask, none);
      return work;
    };
    auto emitVector = [&] {
      // Among short sequences most tiles have no work, and should load nothing.
      Value isLong = isLess(b, geometry.headLength, grid.meanLength);
      Index hasWork = selectLazily(
          b, negate(b, isLong),
          [&] { return select(b, findWork().hasAny(b), 1, 0); }, 1);
      buildIf(b, isEqual(b, hasWork, 1), [&] {
        onVector([&](ThreadEmitter emitter) {
          emitter.emitTile(tile, findOwnWork);
        });
      });
    };
    choosePath(emitVector, [&] {
      TileWork work = findWork();
      buildIf(b, work.hasAny(b), [&] {
        onEachChannel([&](ThreadEmitter emitter) {
          emitter.emitTile(tile, [&] { return work; });
        });
      });
    });
  }

  /// Alignment is no part of a specialization, so each warp picks its path.
  void choosePath(function_ref<void()> vectors, function_ref<void()> channels) {
    if (schedule.getLanes() == 1) {
      channels();
      return;
    }
    Value isWhole = isEqual(b, getWarpEnd() % schedule.getLanes(), 0);
    Value isAligned = operands.buildIsAligned(getVectorBytes());
    buildIf(b, arith::AndIOp::create(b, isWhole, isAligned), vectors, channels);
  }

  Value hasVector() {
    return isLess(b, thread * schedule.getLanes(), operands.getNumChannels());
  }

  /// A thread that has no vector gets the first of its warp.
  void onVector(EmitFn emit) {
    Index first =
        select(b, hasVector(), thread * schedule.getLanes(), warpBegin);
    KernelOperands aligned = operands.assumeAligned(getVectorBytes());
    emit({b, entry, schedule, aligned, {first, schedule.getLanes()}});
  }

  /// Neighbouring threads take neighbouring channels, so accesses coalesce.
  void onEachChannel(EmitFn emit) {
    buildFor(b, warpBegin + lane, getWarpEnd(), warpSize, [&](Index channel) {
      emit({b, entry, schedule, operands, {channel, 1}});
    });
  }

  Index getWarpEnd() {
    return min(warpBegin + warpSize * schedule.getLanes(),
               operands.getNumChannels());
  }

  int64_t getVectorBytes() {
    return schedule.getLanes() *
           operands.getStorageType().getIntOrFloatBitWidth() / 8;
  }

  LocBuilder &b;
  Block *entry;
  CUDAScheduleAttr schedule;
  DeviceGeometry geometry;
  KernelOperands operands;
  GridParameters<Index> grid;
  /// Its number in its row of the grid, and in its warp.
  Index thread, lane;
  /// The warp's first channel.
  Index warpBegin;
};

} // namespace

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
                                   Emit emit) {
  LocBuilder b(op.getLoc(), op.getContext());
  SmallVector<Type> types(op->getOperandTypes());
  types.append(GridParameters<Index>::count, b.getIndexType());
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

static void buildLaunch(LocBuilder &b, StatefulOp op, gpu::GPUFuncOp kernel,
                        const DeviceGrid<Index> &planned) {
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
  gpu::GPUFuncOp kernel = createKernel(
      op, schedule, [&](LocBuilder &b, StatefulOp inner, ValueRange grid) {
        KernelEmitter(b, inner, schedule, geometry, grid).emit();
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
  gpu::GPUFuncOp kernel = createKernel(
      op, schedule, [&](LocBuilder &b, StatefulOp inner, ValueRange grid) {
        emitGradient(b, inner, schedule, geometry, Index(b, grid.front()));
      });
  for (int64_t step : llvm::seq(sumsOverTokens(op.getPresence()) ? 2 : 1))
    buildLaunch(host, op, kernel,
                planGradientGrid(geometry, step, batch.getNumTokens(),
                                 batch.getNumSequences(),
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
