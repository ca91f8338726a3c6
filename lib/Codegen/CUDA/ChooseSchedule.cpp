//===- ChooseSchedule.cpp - Choose a CUDA schedule ------------------------===//

#include "ccv/Codegen/CUDA/Passes.h"
#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Config/Targets.h"

namespace ccv {
#define GEN_PASS_DEF_CHOOSECUDASCHEDULEPASS
#include "ccv/Codegen/CUDA/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// The widest load or store.
static constexpr int64_t maxAccessBytes = 16;
/// What a thread's weights and window may take of its 255 registers.
static constexpr int64_t maxResidentRegisters = 96;
static constexpr int64_t maxWindowTaps = 16;
static constexpr int64_t maxWindowWidth = 32;

/// With no limit given, ptxas picks one of its own and spills to meet it. Each
/// of these is the most that fits some number of blocks on a multiprocessor.
static int64_t getRegisterLimit(int64_t resident, int architecture) {
  if (resident <= 44)
    return architecture < 100 ? 80 : 96;
  if (resident <= 50 && architecture < 100)
    return 96;
  return resident <= 72 ? 128 : 255;
}

static CUDAScheduleAttr chooseSchedule(StatefulOp op, int architecture) {
  int64_t bytes = op.getDataType().getIntOrFloatBitWidth() / 8;
  // One row more would take a 4-tap kernel past 80 registers.
  int64_t rows = bytes == 4 ? 4 : 3;
  // A tile reads its weights and the P tokens before it again. At this length
  // that adds a fifth to the traffic, and hits in the cache.
  int64_t tokenTile = llvm::alignTo(16, rows);
  // Decode then takes two sequences a tile, which share their weights.
  int64_t sequenceCost = (tokenTile / 2) - 1;

  int64_t taps = op.getNumTaps();
  int64_t width = op.getStateWidth().value_or(maxWindowWidth + 1);
  bool window = taps <= maxWindowTaps && width <= maxWindowWidth;
  int64_t lanes = window ? maxAccessBytes / bytes : 1;
  Value weight = op.getArray(Operand::Weight);
  int64_t weightBytes =
      weight ? getElementTypeOrSelf(weight).getIntOrFloatBitWidth() / 8 : 0;
  int64_t bytesPerLane = (taps * weightBytes) + ((width + rows) * bytes);
  while (lanes > 1 && lanes * bytesPerLane > 4 * maxResidentRegisters)
    lanes /= 2;
  int64_t resident = window ? lanes * bytesPerLane / 4 : 0;
  // Slots and their flags take a few more.
  if (op.getForm() == Form::Pooled)
    resident += 6;
  return CUDAScheduleAttr::get(op.getContext(), tokenTile, sequenceCost,
                               /*threads=*/128, rows, lanes,
                               getRegisterLimit(resident, architecture),
                               window);
}

namespace {

struct ChooseCUDASchedulePass
    : ccv::impl::ChooseCUDASchedulePassBase<ChooseCUDASchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    int number = 0;
    Status status = LLVM_HAS_NVPTX_TARGET
                        ? parseCUDAArchitecture(arch, number)
                        : Status::failure("this LLVM has no NVPTX back end");
    if (status.failed()) {
      emitError(getOperation()->getLoc(), status.getMessage());
      signalPassFailure();
      return;
    }
    getOperation()->walk([&](StatefulOp op) {
      if (!op->hasAttr(CCVDialect::scheduleAttrName))
        op->setAttr(CCVDialect::scheduleAttrName, chooseSchedule(op, number));
    });
  }
};

} // namespace
