//===- Grid.cpp - A thread's place in the grid ----------------------------===//

#include "Grid.h"

#include "ccv/Kernel/CUDA/StatusWord.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace ccv;
using namespace mlir;

using gpu::Dimension;

template <typename IdOp>
static Index getId(LocBuilder &b, Dimension dimension) {
  return Index(b, IdOp::create(b, dimension).getResult());
}

Index ccv::getRow(LocBuilder &b) {
  return getId<gpu::BlockIdOp>(b, Dimension::y) +
         getId<gpu::BlockIdOp>(b, Dimension::z) *
             getId<gpu::GridDimOp>(b, Dimension::y);
}

Index ccv::getThread(LocBuilder &b) {
  return getId<gpu::BlockIdOp>(b, Dimension::x) *
             getId<gpu::BlockDimOp>(b, Dimension::x) +
         getId<gpu::ThreadIdOp>(b, Dimension::x);
}

void ccv::emitCheckRow(LocBuilder &b, const Batch &batch,
                       const DeviceGeometry &geometry, Index row) {
  Index rowSize = getId<gpu::GridDimOp>(b, Dimension::x) *
                  getId<gpu::BlockDimOp>(b, Dimension::x);
  buildRuleChecks(b, batch, row * rowSize + getThread(b),
                  geometry.checkersPerSequence);
}
