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
/// With few taps, a wider block would only leave threads idle in decode.
static constexpr int64_t maxChannelBlock = 2048;
/// The window of a wider state would not stay in the first-level cache.
static constexpr int64_t maxWindowWidth = 128;

/// LLVM takes too long over the shuffles that transpose a wider tile.
static constexpr int64_t maxLanes = 16;

/// Tensors count too, since they bufferize to the identity layout.
static bool hasUnitChannelStride(Value tokens) {
  auto type = tokens ? dyn_cast<MemRefType>(tokens.getType()) : MemRefType();
  return !type || type.isLastDimUnitStride();
}

static CPUScheduleAttr chooseSchedule(StatefulOp op, const CPUTarget &target) {
  int64_t lanes = target.vectorBits / 32;
  int64_t rows = 1;
  // The taps and SiLU are one long chain of dependent instructions, so a tile
  // needs several registers of each row to keep the core busy. Strided rows are
  // bound by their loads instead.
  if (hasUnitChannelStride(op.getArray(getTokens(op.getForm()))) &&
      hasUnitChannelStride(op.getArray(Operand::Output))) {
    lanes = std::min(2 * lanes, maxLanes);
    rows = op.getNumTaps() <= 4 ? 4 : 2;
  }

  int64_t packedRows = op.getNumTaps() + (op.getArray(Operand::Bias) ? 1 : 0);
  int64_t channelBlock = std::max<int64_t>(
      llvm::bit_floor<uint64_t>(maxPackedBytes / (packedRows * sizeof(float))),
      lanes);
  channelBlock = std::min(channelBlock, maxChannelBlock);
  std::optional<int64_t> width = op.getStateWidth();
  return CPUScheduleAttr::get(
      op.getContext(), /*token_tile=*/64, channelBlock, rows, lanes,
      /*unroll_taps=*/op.getNumTaps() <= maxUnrolledTaps,
      /*window=*/width && *width <= maxWindowWidth, target.hasFMA);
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
    getOperation()->walk([&](StatefulOp op) {
      if (!op->hasAttr(CCVDialect::scheduleAttrName))
        op->setAttr(CCVDialect::scheduleAttrName, chooseSchedule(op, *target));
    });
  }
};

} // namespace
