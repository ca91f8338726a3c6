//===- GradientKernel.cpp - Which work each thread takes ------------------===//

#include "Grid.h"
#include "Kernels.h"
#include "ccv/Kernel/GradientEmitter.h"

using namespace ccv;
using namespace mlir;

void ccv::emitGradientKernel(LocBuilder &b, StatefulOp op,
                             CUDAGradientScheduleAttr schedule,
                             const DeviceGeometry &geometry,
                             ValueRange parameters) {
  Index step(b, parameters.front());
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
