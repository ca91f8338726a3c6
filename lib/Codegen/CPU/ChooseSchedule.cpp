//===- ChooseSchedule.cpp - Choose a CPU schedule -------------------------===//

#include "ccv/Codegen/CPU/Passes.h"
#include "ccv/Codegen/CPU/Target.h"
#include "ccv/Conversion/CCVToLinalg/Arithmetic.h"
#include "ccv/Dialect/IR/CCVOps.h"

namespace ccv {
#define GEN_PASS_DEF_CHOOSECPUSCHEDULEPASS
#include "ccv/Codegen/CPU/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Long rows stream best, so a block is as wide as this much stack allows.
static constexpr int64_t maxPackedBytes = 40 << 10;
/// The window of a longer history would not stay in the first-level cache.
static constexpr int64_t maxWindowHistory = 128;

/// LLVM takes too long over the shuffles that transpose a wider tile.
static constexpr int64_t maxLanes = 16;

/// Tensors count too, since they bufferize to the identity layout.
static bool hasUnitChannelStride(Value tokens) {
  auto type = dyn_cast<MemRefType>(tokens.getType());
  return !type || type.isLastDimUnitStride();
}

static CPUScheduleAttr chooseSchedule(VarlenCausalConvOp op,
                                      const CPUTarget &target) {
  int64_t lanes = target.vectorBits / 32;
  int64_t rows = 1;
  // The taps and SiLU are one long chain of dependent instructions, so a tile
  // needs several registers of each row to keep the core busy. Strided rows are
  // bound by their loads instead.
  if (hasUnitChannelStride(op.getInput()) &&
      hasUnitChannelStride(op.getOutput())) {
    lanes = std::min(2 * lanes, maxLanes);
    rows = op.getNumTaps() <= 4 ? 4 : 2;
  }

  int64_t packedRows = op.getNumTaps() + (op.getBias() ? 1 : 0);
  int64_t channelBlock = std::max<int64_t>(
      llvm::bit_floor<uint64_t>(maxPackedBytes / (packedRows * sizeof(float))),
      lanes);
  return CPUScheduleAttr::get(
      op.getContext(), /*token_tile=*/64, channelBlock, rows, lanes,
      /*unroll_taps=*/op.getNumTaps() <= maxUnrolledTaps,
      /*window=*/op.getHistorySize() <= maxWindowHistory, target.hasFMA);
}

namespace {

struct ChooseCPUSchedulePass
    : ccv::impl::ChooseCPUSchedulePassBase<ChooseCPUSchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<CPUTarget> target =
        CPUTarget::getOrEmitError(cpu, getOperation());
    if (!target) {
      signalPassFailure();
      return;
    }
    getOperation()->walk([&](VarlenCausalConvOp op) {
      if (!op->hasAttr(CCVDialect::scheduleAttrName))
        op->setAttr(CCVDialect::scheduleAttrName, chooseSchedule(op, *target));
    });
  }
};

} // namespace
