//===- RuleChecks.cpp - The R rules on the device -------------------------===//

#include "RuleChecks.h"

#include "ccv/Contract/DeviceKernel.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace ccv;
using namespace mlir;

static MemRefType getStatusType(LocBuilder &b) {
  return MemRefType::get(
      {}, b.getI32Type(), MemRefLayoutAttrInterface(),
      b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Global));
}

void ccv::buildStatusWord(LocBuilder &b) {
  memref::GlobalOp::create(
      b, deviceStatusName, /*sym_visibility=*/nullptr, getStatusType(b),
      b.getZeroAttr(RankedTensorType::get({}, b.getI32Type())),
      /*constant=*/false, /*alignment=*/nullptr);
}

void ccv::buildRuleChecks(LocBuilder &b, const Batch &batch, Index index) {
  auto require = [&](Rule rule, Value holds) {
    buildIf(b, negate(b, holds), [&] {
      Value bit = arith::ConstantIntOp::create(b, getStatusBit(rule), 32);
      Value word =
          memref::GetGlobalOp::create(b, getStatusType(b), deviceStatusName);
      memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::ori, bit, word,
                                  ValueRange());
    });
  };
  auto getOffset = [&](Index at) { return batch.load(Operand::Offsets, at); };
  StatefulOp op = batch.getOp();

  if (op.hasOutput())
    buildIf(b, isEqual(b, index, 0), [&] {
      require(Rule::R1, isEqual(b, getOffset(0), 0));
      Index end = getOffset(batch.getNumSequences());
      auto *endsWell = op.getForm() == Form::Pooled ? isAtMost : isEqual;
      require(Rule::R3, endsWell(b, end, batch.getNumTokens()));
    });

  buildIf(b, isLess(b, index, batch.getNumSequences()), [&] {
    Index start = getOffset(index);
    require(Rule::R2, isAtMost(b, start, getOffset(index + 1)));
    for (Operand slots : {Operand::Slots, Operand::WriteSlots})
      if (op.getArray(slots)) {
        Index slot = batch.load(slots, index);
        require(Rule::R4, isLess(b, slot, batch.getNumSlots()));
      }
    if (!op.hasOutput()) {
      Index count = batch.load(Operand::Accepted, index);
      require(Rule::R6, isAtMost(b, 0, count));
      require(Rule::R6, isAtMost(b, count, batch.getCapacity()));
    }
  });
}
