//===- EarlyStart.cpp - Start before the last kernel ends -----------------===//

#include "EarlyStart.h"

#include "ccv/Kernel/Storage.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace ccv;
using namespace mlir;

/// Of a wider slot, a step may use only a small part.
static constexpr int64_t maxPrefetchedWidth = 8;

/// LLVM's intrinsic for the wait claims to have no bearing on memory.
static LLVM::InlineAsmOp buildAssembly(LocBuilder &b, StringRef text,
                                       StringRef constraints,
                                       ValueRange inputs = {},
                                       TypeRange results = {}) {
  return LLVM::InlineAsmOp::create(
      b, results, inputs, text, constraints, /*has_side_effects=*/true,
      /*is_align_stack=*/false, LLVM::TailCallKind::None,
      /*asm_dialect=*/nullptr, /*operand_attrs=*/nullptr);
}

static Value getAddressBits(LocBuilder &b, Value tile) {
  return arith::IndexCastOp::create(b, b.getI64Type(),
                                    getAddress(b, tile).getValue(b));
}

static void prefetch(LocBuilder &b, Value tile) {
  buildAssembly(b, "prefetch.global.L2 [$0];", "l", getAddressBits(b, tile));
}

/// The slot may be stale. A plain load could leave it in the L1 cache, for the
/// real load to find.
static Index peekAtSlot(LocBuilder &b, StatefulOp op, Index sequence) {
  Value slots = op.getArray(Operand::Slots);
  if (!slots)
    return sequence;
  Value address = getAddressBits(b, getSlice(b, slots, {{sequence, 1}}));
  return Index(b, buildAssembly(b, "ld.volatile.global.b32 $0, [$1];", "=r,l",
                                address, b.getI32Type())
                      .getRes());
}

void ccv::buildEarlyPrefetches(LocBuilder &b, const KernelOperands &operands,
                               Index sequence, Index channel) {
  StatefulOp op = operands.getOp();
  Span channels(channel, 1);
  prefetch(b, operands.getWeights({0, 1}, channels));
  if (Value bias = operands.getBias(channels))
    prefetch(b, bias);

  int64_t width = op.getStateWidth().value_or(0);
  if (width == 0 || width > maxPrefetchedWidth)
    return;
  Index slot = peekAtSlot(b, op, sequence);
  Value exists =
      allOf(b, {isAtMost(b, 0, slot), isLess(b, slot, operands.getNumSlots())});
  buildIf(b, exists, [&] {
    for (int64_t place : llvm::seq(width))
      prefetch(
          b, operands.getState(Operand::StatePool, slot, {place, 1}, channels));
  });
}

void ccv::buildWaitForPrevious(LocBuilder &b) {
  buildAssembly(b, "griddepcontrol.wait;", "~{memory}");
  buildAssembly(b, "griddepcontrol.launch_dependents;", "");
}
