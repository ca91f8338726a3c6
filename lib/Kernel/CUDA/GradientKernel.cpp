//===- GradientKernel.cpp - Which work each thread takes ------------------===//

#include "../Gradient/Tiling.h"
#include "Grid.h"
#include "Kernels.h"
#include "StrandEmitter.h"
#include "ccv/Kernel/GradientEmitter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace ccv;
using namespace mlir;

namespace {

/// Emits one tile of strands. A warp has all of them, for a few channels. Its
/// lanes run over those channels first.
class StrandTile {
public:
  StrandTile(LocBuilder &b, Block *entry, const KernelOperands &operands,
             const Arithmetic &arithmetic, CUDAGradientScheduleAttr schedule,
             const GradientParameters<Index> &grid, Index tile)
      : b(b), entry(entry), operands(operands), arithmetic(arithmetic),
        schedule(schedule), strands(grid.strands), tile(tile),
        width(grid.lanesPerStrand.narrow()),
        lane((getThread(b) % warpSize).narrow()),
        strand(lane * strands.perTile.narrow() / warpSize),
        warpBegin(getThread(b) / warpSize * width * schedule.getLanes()) {}

  /// Alignment is no part of a specialization, so each warp picks its path.
  void emit() {
    int64_t lanes = schedule.getLanes();
    Index place = lane - strand * width;
    if (lanes == 1) {
      emitChannels(operands, {warpBegin + place, 1}, /*isUsual=*/true);
      return;
    }
    int64_t bytes = lanes * maxAccessBytes / operands.getColumnWord();
    Index warpEnd = min(warpBegin + width * lanes, operands.getNumChannels());
    buildIf(
        b,
        allOf(b,
              {isEqual(b, warpEnd % lanes, 0), operands.buildIsAligned(bytes)}),
        [&] {
          emitChannels(operands.assumeAligned(bytes),
                       {warpBegin + place * lanes, lanes}, /*isUsual=*/true);
        },
        [&] {
          buildFor(b, warpBegin, warpEnd, width, [&](Index first) {
            emitChannels(operands, {first + place, 1}, /*isUsual=*/false);
          });
        });
  }

private:
  /// The whole warp must get here.
  void emitChannels(const KernelOperands &views, Span channels, bool isUsual) {
    StrandEmitter emitter(b, entry, views, arithmetic, channels,
                          schedule.getRows(), /*hasWholeBands=*/isUsual);
    Value exists = isLess(b, channels.begin, views.getNumChannels());
    Index begin = (tile * strands.perTile + strand) * strands.length;
    // A batch with no tokens still has states.
    buildIf(b,
            allOf(b, {exists, isLess(b, begin, max(views.getNumTokens(), 1))}),
            [&] { emitter.emit(begin.narrow(), strands.length.narrow()); });
    if (!sumsOverTokens(views.getOp().getPresence()))
      return;

    int64_t first = views.has(Operand::WeightGrad) ? 0 : arithmetic.taps;
    int64_t end = arithmetic.taps + views.has(Operand::BiasGrad);
    Value sums = getSlice(b, emitter.getSums(),
                          {{first, end - first}, {0, channels.size}});
    for (int64_t distance = warpSize / 2; distance > 1; distance /= 2)
      buildIf(b, isAtMost(b, width, distance),
              [&] { addAcross(sums, distance); });
    buildIf(b, allOf(b, {exists, isEqual(b, strand, 0)}), [&] {
      buildCopy(b, sums,
                getScratchRows(b, views, tile, {first, end - first}, channels));
    });
  }

  /// Adds the sums of the lane that is `distance` away.
  void addAcross(Value sums, int64_t distance) {
    auto type = cast<MemRefType>(sums.getType());
    for (int64_t row : llvm::seq(type.getDimSize(0)))
      for (int64_t column : llvm::seq(type.getDimSize(1))) {
        SmallVector<Value> at = {Index(row).getValue(b),
                                 Index(column).getValue(b)};
        Value own = memref::LoadOp::create(b, sums, at);
        Value other = gpu::ShuffleOp::create(b, own, distance, warpSize,
                                             gpu::ShuffleMode::XOR)
                          .getShuffleResult();
        memref::StoreOp::create(b, arith::AddFOp::create(b, own, other), sums,
                                at);
      }
  }

  LocBuilder &b;
  Block *entry;
  const KernelOperands &operands;
  const Arithmetic &arithmetic;
  CUDAGradientScheduleAttr schedule;
  const Strands<Index> &strands;
  Index tile;
  /// The lanes that each strand has.
  Index width;
  Index lane, strand;
  /// The warp's first channel.
  Index warpBegin;
};

} // namespace

void ccv::emitGradientKernel(LocBuilder &b, StatefulOp op,
                             CUDAGradientScheduleAttr schedule,
                             const DeviceGeometry &geometry,
                             ValueRange parameters) {
  Block *entry = b.getInsertionBlock();
  auto read = [&](size_t index) { return Index(b, parameters[index]); };
  GradientParameters<Index> grid{read(0), {read(1), read(2), read(3)}, read(4)};
  KernelOperands operands(b, op, Batch::Trust::Unchecked);
  Arithmetic arithmetic(op, /*unrollTaps=*/true, /*fma=*/true,
                        SiLUForm::Approximate);
  Index row = getRow(b);
  Index numTiles = geometry.hasStrands
                       ? grid.strands.numTiles
                       : GradientEmitter::getPositions(operands).numTiles;
  auto onOneChannel = [&](function_ref<void(GradientEmitter)> emit) {
    Index channel = getThread(b);
    buildIf(b, isLess(b, channel, operands.getNumChannels()), [&] {
      emit({b,
            entry,
            operands,
            arithmetic,
            {schedule.getRows(), /*lanes=*/1, /*maxChannels=*/1},
            {channel, 1}});
    });
  };
  auto emitTile = [&] {
    if (geometry.hasStrands)
      StrandTile(b, entry, operands, arithmetic, schedule, grid, row).emit();
    else
      onOneChannel([&](GradientEmitter emitter) { emitter.emitTile(row); });
  };
  buildIf(
      b, isEqual(b, grid.step, 0),
      [&] {
        buildIf(b, isLess(b, row, numTiles), emitTile,
                [&] { emitCheckRow(b, operands, geometry, row - numTiles); });
      },
      [&] {
        onOneChannel(
            [&](GradientEmitter emitter) { emitter.emitTotal(row, numTiles); });
      });
}
